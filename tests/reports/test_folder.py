from shaderblame.reports.folder import LEDGER, publish


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != LEDGER)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_only_our_own_untouched_files_are_replaced_or_removed(tmp_path):
    publish(tmp_path, {"a/stale.md": "old", "b/edited.md": "old", "b/again.md": "old", "index.html": "old"})
    for name in ("b/edited.md", "b/again.md", "notes.txt", "triage.json"):
        (tmp_path / name).write_text("mine")
    publish(tmp_path, {"index.html": "new", "triage.json": "new", "b/again.md": "new"})
    ours = dict.fromkeys(["index.html", "triage.json", "b/again.md"], "new")
    theirs = dict.fromkeys(["b/edited.md", "b/again.kept-1.md", "notes.txt", "triage.kept-1.json"], "mine")
    (earlier,) = (tmp_path / "earlier").iterdir()
    kept = {f"earlier/{earlier.name}/{name}": "old" for name in ("a/stale.md", "index.html")}
    assert contents(tmp_path) == ours | theirs | kept and not (tmp_path / "a").exists()


def test_a_ledger_cannot_reach_outside_its_folder(tmp_path):
    publish(tmp_path / "out", {"a": "text"})
    ledger = tmp_path / "out" / LEDGER
    ledger.write_text(ledger.read_text().replace('"a"', '"../a"'))
    (tmp_path / "a").write_text("text")
    publish(tmp_path / "out", {})
    assert (tmp_path / "a").exists()
