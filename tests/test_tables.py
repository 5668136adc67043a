"""Tables as people save and type them."""

import io
import zipfile

import openpyxl
import pytest
from networks import EXAMPLE

import routenet_core as rn
from routenet_core.errors import MissingUnit

CLEAN = "source,target,capacity,delay\nZürich,東京,2.5G,1.5 ms\n東京,NA,1234 Mbit/s,0.25 ms\n"
AB = "source,target,capacity\nA,B,1G\nB,C,1G\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").replace("ü", "u\N{COMBINING DIAERESIS}"),
        CLEAN.replace(",", "\t").rstrip(),
        "Backbone, January\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        "sep=;\nsource;target;capacity;delay\nZürich;東京;2,5G;1,5 ms\n東京;NA;1.234 Mbit/s;0,25 ms\n",
        ' From , DST ,Bandwidth (Gb/s), Latency_ms,owner\n Zürich , "東京", 2.5 ,1.5,x\n東京,NA,1.234,.25\n',
        'source,target,capacity_mbps,delay [us],\nZürich,東京,"2,500.0","1,500",\n東京,NA,"1,234",250,\n',
        "SOURCE;TARGET;SPEED IN MBPS;DELAY\nZürich;東京;2 500;1500 µs\n東京;NA;1'234;2.5e-4 s\n",
        "source,target,capacity,delay\nZürich,東京,312.5 MB/s,1.5ms\n東京,NA,1234Mb/s,0.25MS\n",
    ],
)
def test_every_spelling_gives_the_same_network(tables, text):
    clean = rn.load(tables(links=CLEAN)).links
    links = rn.load(tables(links=text)).links
    assert links["capacity_bps"].tolist() == pytest.approx([2.5e9, 2.5e9, 1.234e9, 1.234e9])
    assert links["delay_s"].tolist() == pytest.approx(clean["delay_s"].tolist())
    assert links["name"].equals(clean["name"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "source;target;capacity\nA;B;1.250 Mbit/s\n",
            "row 2, column capacity: '1.250 Mbit/s' may be thousands or a decimal",
        ),
        ('source,target,capacity\nA,B,"1,250M"\n', "may be thousands or a decimal"),
        ("source,target,capacity\nA,B,2,5G\n", "row 2: '5G' is in a column with no header"),
        ("source,target,capacity\nA,B,10 ms\n", "'ms' is not a unit for it"),
        ("source,target,capacity\nA,B,fast\n", "'fast' is not a number"),
        ("source,target,capacity\nA,B,\N{FULLWIDTH DIGIT ONE}G\n", "is not a number"),
        ("source,target,Capacity Bps\nA,B,1\n", "'Bps' is not a unit"),
        ("source,target,capacity,buffer\nA,B,1G,2 mb\n", "'mb' is not a unit"),
        ("source,target,capacity\nA,B,inf\n", "'inf' is not a number"),
        ("source,target,capacity\nA,B,\n", "row 2, column capacity: it is empty"),
        ("source,target,capacity\nA,,1G\n", "row 2, column target: it is empty"),
        ("source,target\nA,B\n", "has no column capacity"),
        ("", "has no column source"),
        ("source,target,capacity\n", "holds no nodes or links"),
        ("source,target,bandwidth,speed\nA,B,1G,2G\n", "both give the capacity"),
        ("source,target,capacity\nA,B,1G\nB,A,1G\nB,C,1G\n", "row 4, column direction: B to C has no reverse row"),
        ("source,target,capacity\nA,B,1G\nB,A,1G\nA,B,1G\n", "has no reverse row"),
        ("source,target,capacity,scheduler\nA,B,1G,lifo\n", "'lifo' is not valid. Give one of fifo"),
        ("source,target,capacity,buffer\nA,B,1G,5 ms; 9 packets\n", "mixes units"),
        ('source,target,capacity\nA,"B,1G\n', "quotes"),
        (CLEAN.encode("utf-16"), "Save the file as UTF-8"),
        ("source,target,capacity\nZürich,B,1G\n".encode("cp1252"), "row 2: the text is not UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_gets_a_message(tables, text, message):
    with pytest.raises(rn.ScenarioError, match=message):
        rn.load(tables(links=text))


def test_one_message_lists_every_problem_up_to_a_cap(tables):
    with pytest.raises(rn.ScenarioError) as few:
        rn.load(
            tables(links="Title\nsource,target,capacity\nA,B,x\n\nB,C,y\n", flows="source,target,rate\nA,B,z\nQ,B,1M\n")
        )
    places = [line.split(":")[0] for line in str(few.value).splitlines()]
    assert places == [
        "links.csv, row 3, column capacity",
        "links.csv, row 5, column capacity",
        "flows.csv, row 2, column rate",
        "flows.csv, row 3, column source",
    ]
    with pytest.raises(rn.ScenarioError) as many:
        rn.load(tables(links=AB, flows="source,target,rate\n" + "A,Z,1M\n" * 500))
    assert len(str(many.value).splitlines()) == 21


def test_bare_numbers_need_a_unit_which_one_option_gives(tables):
    folder = tables(links="source,target,capacity,delay\nA,B,100,2\n", flows="source,target,rate\nA,B,1.5\nB,A,2G\n")
    with pytest.raises(MissingUnit, match="100 has no unit") as raised:
        rn.load(folder)
    assert set(raised.value.choices) == {"capacity", "delay", "rate"}
    scenario = rn.load(folder, units={"": "Mbit/s", "delay": "ms"})
    assert scenario.links[["capacity_bps", "delay_s"]].iloc[0].tolist() == [1e8, 0.002]
    assert scenario.flows["rate_bps"].tolist() == [1.5e6, 2e9]


def test_a_table_without_capacities_opens_once_given_one(tables):
    scenario = rn.load(tables(links="from,to\nA,B\n"), capacity="10G")
    assert scenario.links["capacity_bps"].tolist() == [1e10, 1e10]
    assert scenario.assumptions == ("Invented capacity: 10 Gbit/s for 1 link that had none.",)


def test_rows_with_reverse_twins_are_directions(tables):
    links = rn.load(tables(links="source,target,capacity,metric\nA,B,1G,1\nB,C,1G,1\nC,B,1G,1\nB,A,2G,7\n")).links
    assert links["name"].tolist() == ["A-B", "B-C", "B-C", "A-B"]
    assert links.iloc[3][["capacity_bps", "metric"]].tolist() == [2e9, 7]


@pytest.mark.parametrize("top", ["Mbit/s,A,B,C", "Demand (Mbit/s)\n,A,B,C", "from/to [Mbps],A,B,C"])
def test_a_square_matrix(tables, top):
    flows = rn.load(tables(links=AB, flows=f"{top}\nA,0,1.5,2\nB,3,-,\nC,0,4,0\n")).flows
    assert dict(zip(flows["name"], flows["rate_bps"] / 1e6, strict=True)) == {"A>B": 1.5, "A>C": 2, "B>A": 3, "C>B": 4}


@pytest.mark.parametrize("path", ["A>B>C", "A -> B -> C", "A B C", "A-B-C", "B", "A-B;B-C", '"A-B, B-C"'])
def test_paths_as_people_write_them(tables, path):
    scenario = rn.load(tables(links=AB, flows=f"source,target,rate,path\nA,C,1M,{path}\n"))
    assert scenario.flows["path"][0] == ["A-B", "B-C"]


def test_the_example_and_its_report():
    scenario = rn.load(EXAMPLE)
    link = scenario.links.query("name == 'FRA-PAR'").iloc[0]
    assert (link["scheduler"], list(link["weights"])) == ("wfq", [70, 30])
    assert scenario.flows.iloc[0][["traffic", "on_s", "off_s"]].tolist() == ["on-off", 0.002, 0.001]
    report = "\n".join(scenario.notes)
    assert all(word in report for word in ("Read 6 nodes", "great-circle", "FIFO", "10 ms", "IMIX", "Poisson"))


def test_a_zip_is_read_in_memory_whatever_its_names(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "net.zip", "w") as archive:
        for table in ("links", "flows", "nodes"):
            archive.write(EXAMPLE / f"{table}.csv", f"../deep/{table.title()}.CSV")
        archive.writestr("__MACOSX/._links.csv", b"\0")
    assert rn.load(path) == rn.load(EXAMPLE)
    assert list(tmp_path.iterdir()) == [path]


def test_a_workbook_as_people_make_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Read me"
    sheets = {
        "Core Links": [
            ["Our network"],
            [],
            [None, "From", "To", "Capacity (Gbit/s)"],
            [None, 7, "007", 2.5],
            [None, 7.0, 8, "100M"],
        ],
        "Traffic": [["Mbit/s", 7, "007"], [7, None, 1.234], ["007", 5, None]],
    }
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path := tmp_path / "plan.xlsx")
    scenario = rn.load(path)
    assert scenario.nodes["name"].tolist() == ["7", "007", "8"]
    assert scenario.links["capacity_bps"].tolist() == [2.5e9, 2.5e9, 1e8, 1e8]
    assert scenario.flows["rate_bps"].tolist() == [1.234e6, 5e6]
    assert "sheets that are not read: Read me" in "".join(scenario.notes)
    book["Traffic"]["B3"] = "4.000"
    book.save(path)
    with pytest.raises(rn.ScenarioError, match=r"sheet Traffic, row 3.*may be thousands"):
        rn.load(path)


def test_traffic_from_another_file(tables):
    folder = tables(links=AB, flows="source,target,rate\nA,B,1M\n", june="src;dst;demand\nC;A;2,5M\n")
    assert "Files that are not read: june.csv." in rn.load(folder).notes
    scenario = rn.load(folder, flows=folder / "june.csv")
    assert scenario.flows[["name", "rate_bps"]].to_numpy().tolist() == [["C>A", 2.5e6]]


def test_input_past_a_limit_is_refused(tables, tmp_path, monkeypatch):
    with pytest.raises(rn.ScenarioError, match="limit is 5,000,000 rows"):
        rn.load(tables(links=AB, flows="source,target,rate\n" + "A,B,1M\n" * 5_000_100))
    (tmp_path / "flows.csv").unlink()
    with pytest.raises(rn.ScenarioError, match="5,002 nodes is past the limit"):
        rn.load(tables(links="source,target,capacity\n" + "".join(f"hub,{n},1G\n" for n in range(5001))))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("links.csv", AB + "\n" * 10**6)
    (path := tmp_path / "packed.zip").write_bytes(content.getvalue())
    monkeypatch.setattr("routenet_core.formats.files.MAX_INPUT_BYTES", 10**5)
    with pytest.raises(rn.ScenarioError, match="more than the limit"):
        rn.load(path)
