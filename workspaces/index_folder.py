import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    from pathlib import Path

    import marimo as mo

    from agentpark import Agent, Map, SaveFile, Trigger
    from agentpark.nodes import files_in


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # Index a folder

    Describes each `.md` and `.txt` file of a folder in one sentence, and saves the list in `out/indexes/`.
    If it is stopped, `agentpark resume` does only the files that are left.

    `agentpark run index_folder ~/notes`
    """)


@app.cell
def _():
    folder = Trigger(".")
    folder
    return (folder,)


@app.cell
def _(folder):
    files = files_in(folder)
    files
    return (files,)


@app.function
def describe(file):
    path = Path(file)
    sentence = Agent(path, system_prompt="Say in one sentence what this file is about.")
    return f"- **{path.name}**: {' '.join(sentence.text.split())}"


@app.cell
def _(files):
    lines = Map(files, body=describe, concurrency=4)
    lines
    return (lines,)


@app.cell
def _(files, lines):
    heading = f"# Index of {Path(files.data[0]).parent.name}"
    index = SaveFile("\n".join([heading, "", *lines.data]), file_path="out/indexes")
    index


if __name__ == "__main__":
    app.run()
