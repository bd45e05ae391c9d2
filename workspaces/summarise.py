import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    import os
    from pathlib import Path

    import marimo as mo

    from agentpark import Agent, Context, Message, Trigger, UsageError, node


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # Summarise

    Give it some text, or the path of a text file.

    `agentpark run summarise "some text"` or `agentpark run summarise --file notes.txt`
    """)


@app.cell
def _():
    source = Trigger(
        "The library will close for repairs from 3 to 17 March. Loans that fall due in that time are extended "
        "until 24 March, and books can still be returned through the box on Mill Street. The children's reading "
        "hour moves to the town hall, on Saturdays at ten as usual."
    )
    source
    return (source,)


@app.function
@node(effect="pure")
def text_or_file(message: Message, ctx: Context) -> Message | Path:
    """The file, if the owner typed the path of one; otherwise the message itself."""
    if message.files:
        return message
    path = os.path.expanduser(message.text.strip())
    if path and not ctx.run.is_from_owner:  # a visitor or an MCP client must not read this PC's files
        return message
    if os.path.isfile(path):
        return Path(path)
    if not path:
        raise UsageError("There is nothing to summarise. Give some text, or the path of a file.")
    if len(path.split()) == 1 and (os.path.splitext(path)[1][1:].isalpha() or "/" in path) and path.isascii():
        raise UsageError(f"There is no file at {path}. Check the path, or paste the text itself.")
    return message


@app.cell
def _(source):
    document = text_or_file(source)
    document
    return (document,)


@app.cell
def _(document):
    summary = Agent(
        document,
        system_prompt="Summarise the user's text in a few short sentences. Use only facts from the text.",
        history=0,
    )
    summary


if __name__ == "__main__":
    app.run()
