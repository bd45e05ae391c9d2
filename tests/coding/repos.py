"""Scratch repositories, and shell scripts that stand in as an agent's CLI."""

import subprocess


def git(repo, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *words], cwd=repo, text=True).strip()


def new_repo(folder):
    folder.mkdir()
    git(folder, "init", "-q", "-b", "main")
    return commit(folder, "readme.txt", "one\n")


def commit(repo, name, text):
    (repo / name).write_text(text)
    git(repo, "add", name)
    git(repo, "commit", "-qm", name)
    return repo


def files(repo, name="main"):
    return git(repo, "ls-tree", "-r", "--name-only", name).splitlines()


def task(name, script, inputs="'Do it'", **settings):
    """A cell whose agent is this shell script. It gets the prompt on stdin."""
    keywords = "".join(f", {key}={value!r}" for key, value in settings.items())
    return f"{name} = CodingTask({inputs}, command={['sh', '-c', script]!r}{keywords})"
