"""Small networks that tests share."""

import io
import tarfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import routenet_core as rn
from routenet_core.routing import route
from routenet_core.routing.passes import link_loads
from routenet_core.training.recipes import queuenet_network

EXAMPLE = Path(__file__).parent.parent / "examples" / "europe"


def network(circuits, flows=(), capacity_bps=1e6, **link_columns):
    """From ("AB", "BC") and (("AC", rate, {columns}), ...). Nodes are letters."""
    scenario = rn.Scenario({"name": sorted(set("".join(circuits)))})
    for source, target in circuits:
        scenario = scenario.add_link(source, target, capacity_bps, **link_columns)
    for (source, target), rate_bps, *columns in flows:
        scenario = scenario.add_flow(source, target, rate_bps, **dict(*columns))
    return rn.Scenario(scenario.nodes, scenario.links, scenario.flows)


def one_link(load, packet_size="1000 bit", buffer=10_000, **flow_columns):
    """A packet of 1,000 bits takes 1 ms."""
    return network(["AB"], [("AB", load * 1e6, {"packet_size": packet_size} | flow_columns)], buffers=[buffer])


def loads(scenario):
    """Offered bit/s, by (link name, source)."""
    return pd.Series(link_loads(route(scenario)), pd.MultiIndex.from_frame(scenario.links[["name", "source"]]))


def varied(seed):
    """Any scheduler, traffic kind, buffer and load. The seeds are not those that were trained on."""
    return queuenet_network(np.random.default_rng([987, seed])).scenario


def rebuilt(scenario, **tables):
    return rn.Scenario(**{name: tables.get(name, getattr(scenario, name)) for name in ("nodes", "links", "flows")})


def awkward(seed):
    """Uses every column, with names that trip up parsers and spreadsheets."""
    rng = np.random.default_rng(seed)
    pool = [
        "=1+1",
        "007",
        "7",
        "NA",
        "Zürich",
        "東京",
        "a,b",
        'say "hi"',
        "x;y",
        "<b>&",
        "'=q",
        "-2",
        "@home",
        "A > B",
        "#N/A",
        "1e3",
        "None",
    ]
    names = [str(name) for name in rng.choice(pool, 6, replace=False)]
    scenario = rn.Scenario(
        {"name": names[:5], "latitude": rng.uniform(-60, 60, 5), "longitude": rng.uniform(-90, 90, 5)}
    )
    scenario = scenario.add_node(names[5], x=1.5, y=-2.25)
    ports = [
        {},
        {"scheduler": "wfq", "weights": [0.7, 0.2, 0.1], "buffers": [1e5, 2e5, 3.5e5], "buffer_unit": "bits"},
        {"scheduler": "drr", "weights": [2, 1], "class_queues": [0, 1, 1], "quantum_bits": 4000.0},
        {"scheduler": "priority", "buffers": [0.005], "buffer_unit": "seconds", "srlg": ["duct;1", "=bridge"]},
        {"buffers": [64], "srlg": ["river"], "metric": 2.125, "delay_s": 0.0},
    ]
    for (source, target), port in zip(pairwise(names), rng.permutation(ports), strict=True):
        scenario = scenario.add_link(source, target, rng.uniform(1e7, 1e8), **port)
    scenario = scenario.add_link(names[0], names[1], 2e7).add_link(names[5], names[0], 3e7, one_way=True, name="=back")
    first, second = scenario.links["name"][[0, 2]]
    scenario = (
        scenario.add_flow(names[0], names[2], rng.uniform(1e6, 9e6), path=[first, second], name=str(rng.choice(pool)))
        .add_flow(names[1], names[4], 3e6, traffic="on-off", on_s=0.002, off_s=0.005, traffic_class=2)
        .add_flow(names[1], names[4], 0.0, packet_size="64 B:3; 1500 B:1", traffic="constant", loss_target=0.001)
        .add_flow(names[5], names[3], 1.234e6, packet_size="200 B", delay_target_s=0.05, p99_target_s=0.1)
        .add_link(names[2], names[4], 1e7, name="gone")
        .add_flow(names[2], names[4], 1e6, path=["gone"])
        .remove_link("gone")
        .set_capacity(second, 5e7, source=names[2])
    )
    return scenario.fail_link("=back").fail_node(names[5]).set_burstiness(3, 0.002)


def write_archive(folder, files):
    """An OMNeT++ archive. Files whose names have a folder go beside it."""
    with tarfile.open(folder / "a.tar.gz", "w:gz") as archive:
        for name, content in files.items():
            if "/" in name:
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(content)
            else:
                member = tarfile.TarInfo(f"a/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return folder / "a.tar.gz"
