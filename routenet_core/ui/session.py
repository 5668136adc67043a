"""Tying a browser tab to its work. A cookie tells browsers apart, and the address tells one browser's drafts apart."""

import streamlit as st

from routenet_core.ui.drafts import Shelf, is_id, new_id
from routenet_core.ui.navigation import PAGES
from routenet_core.ui.workspace import Workspace

COOKIE = "routenet_browser"
_KEEP_COOKIE = f"""export default function ({{ data }}) {{
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `{COOKIE}=${{data}}; Path=/; Max-Age=34560000; SameSite=Lax${{secure}}`;
}}"""


def workspace() -> Workspace:
    if "workspace" not in st.session_state:
        browser = st.context.cookies.get(COOKIE)
        shelf = Shelf(str(browser) if is_id(browser) else new_id())
        st.session_state["workspace"] = Workspace(shelf, st.query_params.get("draft"))
    work: Workspace = st.session_state["workspace"]
    if page := work.next_page:
        work.next_page = ""
        st.switch_page(PAGES[page].script, query_params=address(work))
    if st.query_params.to_dict() != address(work):
        st.query_params.from_dict(address(work))
    st.components.v2.component("routenet_cookie", js=_KEEP_COOKIE)(key="cookie", data=work.shelf.browser, height=0)
    return work


def address(work: Workspace) -> dict[str, str]:
    draft = work.network.draft
    return {"draft": draft.id} if draft.version else {}
