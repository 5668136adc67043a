"""The dashboard: `streamlit run app.py`."""

from routenet_core.ui.boot import boot

work = boot("Network")

from routenet_core.ui.network_page import network_page  # noqa: E402 (slow to import, so after the first paint)

network_page(work)
