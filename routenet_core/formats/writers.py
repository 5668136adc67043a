"""A scenario as the tables that users write, such that reading them gives it back."""

import codecs
import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from routenet_core.arrays import ragged
from routenet_core.formats.sheets import guard_text
from routenet_core.scenario import Scenario
from routenet_core.scenario.schema import REQUIRED, SCHEMA
from routenet_core.units import write_number

TEMPLATE = {
    "links": "source,target,capacity,direction,name,metric,delay,buffer,scheduler,weights,srlg",
    "flows": "source,target,rate,name,class,packet_size,traffic,on,off,path,delay_target,p99_target,loss_target",
    "nodes": "name,latitude,longitude",
}


def template_tables() -> dict[str, pd.DataFrame]:
    return {table: pd.DataFrame(columns=columns.split(",")) for table, columns in TEMPLATE.items()}


def table_csv(table: pd.DataFrame) -> bytes:
    """With a byte-order mark, without which Excel misreads accents."""
    texts = {name: guard_text(column) for name, column in table.select_dtypes("str").items()}
    texts |= {name: column.astype("str") for name, column in table.select_dtypes(bool).items()}
    content = io.BytesIO()
    content.write(codecs.BOM_UTF8)
    options = csv.WriteOptions(eol="\r\n", quoting_header="none")
    csv.write_csv(pa.Table.from_pandas(table.assign(**texts), preserve_index=False), content, options)
    return content.getvalue()


def scenario_tables(scenario: Scenario) -> dict[str, pd.DataFrame]:
    """A symmetric circuit is one row, and a column that holds only its default is left out."""
    links = link_table(scenario)
    same = links.drop(columns=["source", "target"]).astype("str").fillna("")
    repeats = (same == same.shift()).all(axis=1)
    links["direction"] = np.where(repeats.shift(-1, fill_value=False), "both", "one-way")
    return {
        "links": links[~repeats],
        "flows": flow_table(scenario),
        "nodes": node_table(scenario),
        "settings": settings_table(scenario),
    }


def node_table(scenario: Scenario) -> pd.DataFrame:
    nodes = _without_defaults("nodes", scenario.nodes)
    return _with_status(nodes, scenario.nodes["up"]).drop(columns="up", errors="ignore")


def link_table(scenario: Scenario) -> pd.DataFrame:
    links = scenario.links
    table = _without_defaults("links", links, keep=("delay_s",))
    if "buffers" in table:
        units = links["buffer_unit"].replace({"seconds": "s"})
        table["buffers"] = pd.array(
            [
                "; ".join(f"{write_number(size)} {unit}" for size in sizes)
                for sizes, unit in zip(links["buffers"].tolist(), units, strict=True)
            ],
            "str",
        )
    table = _as_text(table, weights=_numbers, class_queues=_numbers, srlg=lambda names: _names(names, ";", ";,|"))
    table = table.drop(columns=["buffer_unit", "failed", "up"], errors="ignore").rename(columns={"buffers": "buffer"})
    return _with_status(table, ~links["failed"])


def flow_table(scenario: Scenario) -> pd.DataFrame:
    flows = scenario.flows
    table = _without_defaults(
        "flows", flows, keep=("traffic",) if flows[["on_s", "off_s"]].notna().any(axis=None) else ()
    )
    known = set(scenario.nodes["name"]) | set(scenario.links["name"])
    return _as_text(table, path=lambda names: _names(names, " > ", ">", known)).rename(
        columns={"traffic_class": "class"}
    )


def settings_table(scenario: Scenario) -> pd.DataFrame:
    setting = scenario.burstiness
    return pd.DataFrame({"peak_to_mean": [setting.peak_to_mean], "burst_s": [setting.burst_s]})


def _without_defaults(table: str, frame: pd.DataFrame, keep: tuple[str, ...] = ()) -> pd.DataFrame:
    def is_default(name: str) -> bool:
        default, values = SCHEMA[table][name].default, frame[name]
        if isinstance(default, list):
            return ragged(values)[1].empty
        return default is not REQUIRED and bool((values.isna() | (values == default)).all())

    return frame[[name for name in frame if name in keep or not is_default(name)]]


def _with_status(table: pd.DataFrame, up: pd.Series) -> pd.DataFrame:
    return table if up.all() else table.assign(status=np.where(up, "up", "down"))


def _as_text(table: pd.DataFrame, **writers: Callable[[Any], str]) -> pd.DataFrame:
    columns = {
        name: [write(items) for items in table[name].tolist()] for name, write in writers.items() if name in table
    }
    return table.assign(**{name: pd.array(texts, "str") for name, texts in columns.items()})


def _numbers(numbers: list[float]) -> str:
    return ";".join(map(write_number, numbers))


def _names(names: list[str], separator: str, forbidden: str, known: set[str] | None = None) -> str:
    """Joined plainly where that cannot be misread, and otherwise as a JSON list."""
    joined = separator.join(names)
    risky = any(mark in name for name in names for mark in f'{forbidden}"\N{RIGHTWARDS ARROW}')
    risky |= joined.casefold() in ("-", "none") or (len(names) > 1 and joined in (known or ()))
    return json.dumps(names, ensure_ascii=False) if risky else joined
