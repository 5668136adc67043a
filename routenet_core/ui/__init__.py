"""Streamlit widgets and state. Nothing here calculates."""
