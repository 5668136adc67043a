"""Damaged files give a scenario or a ScenarioError, never another exception."""

import json
import os
import re

import networkx as nx
import numpy as np
import pytest
from networks import EXAMPLE, awkward, write_archive

import routenet_core as rn
from routenet_core.formats.files import File
from routenet_core.formats.load import load_files
from routenet_core.formats.save import scenario_bytes

ROUNDS = int(os.environ.get("ROUTENET_MUTATIONS", "30"))
SNDLIB = """?SNDlib native format; type: network; version: 1.0
META (
  unit = GBITPERSEC
)
NODES (
  A ( 1.5 50 )
  B ( 2 51 )
)
LINKS (
  L ( A B ) 10.00 0 0 0 ( 40 1 )
)
DEMANDS (
  D ( B A ) 1 4.00 UNLIMITED
)
"""
SNDLIB_XML = """<network xmlns="http://sndlib.zib.de/network"><meta><unit>GBITPERSEC</unit></meta><networkStructure>
<nodes><node id="A"><coordinates><x>1</x><y>2</y></coordinates></node><node id="B"/></nodes>
<links><link id="L"><source>A</source><target>B</target><preInstalledModule><capacity>10</capacity>
</preInstalledModule></link></links></networkStructure>
<demands><demand id="D"><source>B</source><target>A</target><demandValue>4</demandValue></demand></demands></network>"""
GRAPH = "NODES 2\nlabel x y\nA 1 2\nB 3 4\n\nEDGES 2\nlabel src dest weight bw delay\ne 0 1 1 1e7 5\nf 1 0 1 1e7 5\n"
PYNTM = (
    "INTERFACES_TABLE\nnode_object_name\tremote_node_object_name\tname\tcost\tcapacity\tcircuit_id\n"
    "A\tB\tge0\t1\t10000\t1\nB\tA\tge0\t1\t10000\t1\n\nNODES_TABLE\nname\tlon\tlat\nA\t1\t2\n\n"
    "DEMANDS_TABLE\nsource\tdest\ttraffic\tname\nB\tA\t4000\t''\n"
)
SMALL = {
    "sndlib": {"n.txt": SNDLIB},
    "sndlib-xml": {"n.xml": SNDLIB_XML},
    "repetita": {"n.graph": GRAPH, "n.demands": "DEMANDS 1\nlabel src dest bw\nd 1 0 4000000\n"},
    "pyntm": {"n.csv": PYNTM},
    "matrix": {"links.csv": "from;to;speed\nA;B;10,0G\n", "flows.csv": "Gbit/s;A;B\nA;0;0\nB;4,0;0\n"},
}
OMNET = {
    "graphs/g.txt": 'graph [ directed 1 node [ id 0 bufferSizes "9000,9000" schedulingPolicy "DRR" '
    'schedulingWeights "60,40" tosToQoSqueue "0;1,2" ] node [ id 1 queueSizes 32 ] '
    "edge [ source 0 target 1 port 0 bandwidth 1 ] edge [ source 1 target 0 port 0 bandwidth 10000 ] ]",
    "routings/r.txt": "-1,0,\n0,-1,\n",
    "links_bw/b.txt": "0;1;20000\n",
    "input_files.txt": "0;g.txt;r.txt;b.txt\n",
    "traffic.txt": "1|-1,0;4,9,3,6,2,10,1,1000,500,1500,2;0,4000,4,10,2,1000,300,1700,0;-1,0;\n",
}
JUNK = [
    b"",
    b"-1",
    b"0",
    b"1e999",
    b"nan",
    b'"',
    b",",
    b";",
    b"\n",
    b"\t",
    b"\xff",
    b"(",
    b"[",
    b"]",
    b"null",
    b"A",
    b"9" * 30,
    b"<",
    b" ",
]


def inputs(name):
    if name in SMALL:
        return {file: text.encode() for file, text in SMALL[name].items()}
    if name == "tables":
        return {path.name: path.read_bytes() for path in EXAMPLE.iterdir()}
    graph = awkward(0).to_networkx()
    if name == "gml":
        return {"n.gml": "\n".join(nx.generate_gml(graph)).encode()}
    if name == "node-link":
        return {"n.json": json.dumps(nx.node_link_data(graph, edges="edges")).encode()}
    scenario = awkward(0)
    scenario = (
        rn.Scenario(scenario.nodes, scenario.links, scenario.flows).set_metric("=back", 3).keep_as("x").scale_traffic(2)
    )
    return {f"n.{name}": scenario_bytes(scenario, f".{name}")}


def mutated(files, rng):
    name = rng.choice(sorted(files))
    content = files[name]
    for _ in range(rng.integers(1, 4)):
        words = [found.span() for found in re.finditer(rb"[\w.]+|\W", content)] or [(0, 0)]
        (start, end), (other, other_end) = (words[index] for index in rng.integers(len(words), size=2))
        new = [JUNK[rng.integers(len(JUNK))], content[other:other_end], b""][
            choice := rng.choice(3, p=[0.55, 0.35, 0.1])
        ]
        content = content[:start] + new + content[end + (choice == 2) * rng.integers(200) :]
    return files | {name: content}


def load(files):
    return load_files([File(*file) for file in files.items()], "n")


@pytest.mark.parametrize("name", SMALL)
def test_the_small_files_are_all_one_network(name):
    assert rn.predict(load(inputs(name)), "formula").links["utilization"].tolist() == [0, 0.4]


def survives(files, open_files):
    refused = 0
    for seed in range(ROUNDS):
        try:
            scenario = open_files(mutated(files, np.random.default_rng(seed)))
            assert len(rn.predict(scenario, "formula").flows) == len(scenario.flows)
        except rn.ScenarioError:
            refused += 1
    return refused


@pytest.mark.parametrize("name", [*SMALL, "tables", "gml", "node-link", "graphml", "json", "xlsx", "zip"])
def test_mutated_files(name):
    assert survives(inputs(name), load) > 0


def test_mutated_archives(tmp_path):
    def open_files(files):
        return rn.load(write_archive(tmp_path, files))

    files = {name: text.encode() for name, text in OMNET.items()}
    scenario = open_files(files)
    assert scenario.links["capacity_bps"].tolist() == [20000, 10000]
    on_off = scenario.flows.iloc[0]
    assert [on_off["rate_bps"], on_off["on_s"], on_off["off_s"]] == pytest.approx([1000 * (3 * 2 + 1) / 8, 2, 6])
    assert survives(files, open_files) > 0
