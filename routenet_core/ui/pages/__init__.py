"""One module per page, each with a `page(work)` that `boot` calls."""
