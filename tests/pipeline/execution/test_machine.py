import subprocess

from dosa_pipeline.execution.machine import commit


def test_only_a_change_beyond_dvcs_lock_makes_a_commit_dirty(tmp_path):
    def git(command):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *author, *command.split()], cwd=tmp_path, check=True)

    git("init --quiet")
    assert commit(tmp_path) is None
    for name in ("dvc.lock", "params.yaml"):
        (tmp_path / name).touch()
    git("add .")
    git("commit --quiet --message first")
    (tmp_path / "dvc.lock").write_text("changed")
    clean = commit(tmp_path)
    (tmp_path / "params.yaml").write_text("changed")
    assert len(clean) == 40 and commit(tmp_path) == f"{clean}-dirty"
