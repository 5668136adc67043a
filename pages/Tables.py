from routenet_core.ui.boot import boot

work = boot("Tables")

from routenet_core.ui.tables_page import tables_page  # noqa: E402 (slow to import, so after the first paint)

tables_page(work)
