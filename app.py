"""The dashboard: `streamlit run app.py`."""

from routenet_core.ui.boot import boot

boot("Network")
