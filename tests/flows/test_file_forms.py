"""A file is what its name says, and its lines end as its system ends them."""

import gzip
import tarfile

from tests.flows.flow import rows, step

ROWS = rows("id int; v text", (1, "a"), (None, None))


def test_a_file_named_gz_is_written_packed(flow):
    flow.run(ROWS, step("write_csv", path="out.csv.gz"))
    assert gzip.decompress((flow.folder / "out.csv.gz").read_bytes()).endswith(b"\n1,a\n,\n")
    assert flow.run(step("csv", path="out.csv.gz")) == [("1", "a"), (None, None)]
    assert not list(flow.folder.glob(".tailrace-draft-*"))


def test_no_plain_text_is_written_under_the_name_of_a_zip_file(flow):
    assert "writes no ZIP file" in flow.fails(ROWS, step("write_csv", path="out.zip"), status=2)


def test_a_tar_archive_is_called_one(flow):
    (flow.folder / "in.csv").write_text("id\n1\n")
    with tarfile.open(flow.folder / "in.tar.gz", "w:gz") as archive:
        archive.add(flow.folder / "in.csv", "in.csv")
    assert "is a tar archive" in flow.fails(step("csv", path="in.tar.gz"))


def test_a_carriage_return_ends_a_line_of_json_only_between_documents(flow):
    (flow.folder / "in.jsonl").write_bytes(b'{"id":1}\r{"id":\r2}\r{"id":3}\r\n{"id":4}\r')
    found = flow.run(step("jsonl", path="in.jsonl", fields={"id": "int"}, line_field="line"))
    assert found == [(1, 1), (2, 2), (3, 3), (4, 4)]
