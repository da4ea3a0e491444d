import gzip
import io
import json
import stat

import openpyxl

from tests.support.files import parse_csv_records
from tests.support.servers import run_cli

VALID_CSV = "user,item,time,text,likes\n007,m,2023-09-21 08:00,质量很好，非常满意,3\n"


def test_one_bad_file_stores_nothing_until_its_rows_are_skipped(tmp_path):
    (tmp_path / "good.csv").write_text(VALID_CSV, "gbk")
    (tmp_path / "bad.csv").write_text("user,item,stars\nu,m,4\nv,m,lots\n")
    rejected = run_cli("import", "good.csv", "bad.csv", cwd=tmp_path)
    assert (rejected.returncode, rejected.stdout) == (1, "")
    assert "bad.csv: line 3, column 'stars'" in rejected.stderr and "Traceback" not in rejected.stderr
    preview = run_cli("import", "good.csv", "--dry-run", "--timezone", "Asia/Shanghai", cwd=tmp_path).stdout
    assert all(fact in preview for fact in ("Ignored columns: likes", "assumed: Asia/Shanghai", "2023-09-21T00:00:00Z"))
    assert not (tmp_path / "inkstar.db").exists()
    results = json.loads(run_cli("import", "good.csv", "bad.csv", "--skip-bad", "--json", cwd=tmp_path).stdout)
    assert [result["stored"]["reviews"]["created"] for result in results] == [1, 1]
    assert [row["stars"] for row in parse_csv_records((tmp_path / results[1]["rejects"]).read_bytes())] == ["lots"]


def test_an_export_pipes_into_another_database(tmp_path, database_url):
    run_cli("import", "-", stdin=VALID_CSV, cwd=tmp_path, database_url="sqlite:///first.db")
    dump = run_cli("export", cwd=tmp_path, database_url="sqlite:///first.db").stdout
    assert "1 created" in run_cli("import", "-", stdin=dump, cwd=tmp_path, database_url=database_url).stdout
    run_cli("export", "-o", "all.jsonl.gz", cwd=tmp_path, database_url=database_url)
    assert gzip.decompress((tmp_path / "all.jsonl.gz").read_bytes()).decode() == dump


def test_analyze_needs_only_a_text_column(tmp_path):
    (tmp_path / "in.csv").write_text("评论\n屏幕很清晰,非常满意\n=太差了，非常失望\n", "utf-8")
    result = run_cli("analyze", "in.csv", "-o", "out.xlsx", "--criterion", "屏幕=屏幕,显示", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    header, liked, disliked = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert (header[:2], header[-1]) == (("评论", "polarity"), "inferred.屏幕")
    assert (liked[:2], disliked[:2]) == (("屏幕很清晰,非常满意", "positive"), ("=太差了，非常失望", "negative"))
    assert liked[-1] > 3 and disliked[-1] is None
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.xlsx"]


def test_a_failed_analysis_leaves_the_old_output(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n")
    (tmp_path / "out.csv").write_text("old")
    assert "--column text=HEADER" in run_cli("analyze", "in.csv", "-o", "out.csv", cwd=tmp_path).stderr
    assert (tmp_path / "out.csv").read_text() == "old"


def test_analyze_takes_a_plain_list_whose_first_line_has_a_comma(tmp_path):
    (tmp_path / "list.txt").write_text('Great, truly\nawful; it broke, twice\n"Fine" is too kind\n')
    lines = run_cli("analyze", "list.txt", "--no-header", cwd=tmp_path).stdout.splitlines()
    assert len(lines) == 4
    assert lines[1].startswith('"Great, truly",positive')
    assert lines[2].startswith('"awful; it broke, twice",negative')


def test_output_files_are_readable_by_their_owner_only(tmp_path, serve, database_url):
    api = serve(database_url=database_url)
    api.add_reviews([{"user_id": "u", "item_id": "m", "text": "质量很好"}])
    api.rebuild()
    (tmp_path / "bad.csv").write_text("user,item,text,stars\nv,m,good,lots\nw,m,fine,5\n")
    (tmp_path / "export.jsonl").touch()
    (tmp_path / "export.jsonl").chmod(0o644)
    commands = {
        "export.jsonl": ["export", "-o", "export.jsonl"],
        "lists.csv": ["recommend", "--all", "-o", "lists.csv"],
        "analysis.csv": ["analyze", "bad.csv", "-o", "analysis.csv"],
        "bad.rejected.csv": ["import", "bad.csv", "--skip-bad"],
    }
    for name, arguments in commands.items():
        result = run_cli(*arguments, cwd=tmp_path, database_url=database_url)
        assert result.returncode == 0, result.stderr
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600, name


def test_no_output_replaces_a_database_or_its_side_files(tmp_path, serve, sqlite_url):
    api = serve(database_url=sqlite_url)
    api.add_reviews([{"id": "r1", "user_id": "u", "item_id": "m", "text": "质量很好"}])
    api.rebuild()
    (tmp_path / "link.csv").symlink_to("inkstar.db")
    (tmp_path / "directory").symlink_to(tmp_path)
    (tmp_path / "in.csv").write_text("text\ngood\n")
    for arguments in (
        ["export", "--format", "jsonl", "-o", "inkstar.db"],
        ["export", "--format", "jsonl", "-o", "directory/inkstar.db-wal"],
        ["recommend", "--all", "-o", "link.csv"],
        ["analyze", "in.csv", "-o", "link.csv"],
    ):
        result = run_cli(*arguments, cwd=tmp_path, database_url=sqlite_url)
        assert (result.returncode, "belongs to the database" in result.stderr) == (1, True), arguments
    assert '"id":"r1"' in run_cli("export", cwd=tmp_path, database_url=sqlite_url).stdout


def test_a_workbook_export_can_be_gzipped(tmp_path, serve, database_url):
    serve(database_url=database_url).add_reviews([{"id": "r1", "user_id": "u", "item_id": "m", "text": "质量很好"}])
    result = run_cli("export", "-o", "reviews.xlsx.gz", cwd=tmp_path, database_url=database_url)
    assert result.returncode == 0, result.stderr
    content = gzip.decompress((tmp_path / "reviews.xlsx.gz").read_bytes())
    _, row = openpyxl.load_workbook(io.BytesIO(content)).active.values
    assert row[:3] == ("r1", "u", "m")


def test_an_import_is_previewed_listed_and_undone(tmp_path):
    (tmp_path / "in.csv").write_text("Exported today\n\nuser,item,score\nu,m,0\nv,m,1\n")
    arguments = ["import", "in.csv", "--header-row", "3", "--file-scale", "0-1"]
    assert "inkstar import --undo 1" in run_cli(*arguments, cwd=tmp_path).stdout
    assert "0 new, 0 changed, 2 unchanged" in run_cli(*arguments, "--dry-run", cwd=tmp_path).stdout
    assert "2 reviews, 1 items, 2 users" in run_cli("import", "--undo", "1", cwd=tmp_path).stdout
    [entry] = json.loads(run_cli("import", "--list", "--json", cwd=tmp_path).stdout)["imports"]
    assert (entry["file_name"], entry["status"]) == ("in.csv", "undone")


def test_files_of_one_command_cannot_share_ids(tmp_path):
    for name in ("ann", "bo"):
        (tmp_path / f"{name}.csv").write_text(f"id,user,item,text\n1,{name},m,good\n")
    result = run_cli("import", "ann.csv", "bo.csv", "--overwrite", cwd=tmp_path)
    assert (result.returncode, "bo.csv: column 'id'" in result.stderr) == (1, True)
    assert not (tmp_path / "inkstar.db").exists()
