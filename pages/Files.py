from routenet_core.ui.boot import boot

work = boot("Open and save")

from routenet_core.ui.files_page import files_page  # noqa: E402 (slow to import, so after the first paint)

files_page(work)
