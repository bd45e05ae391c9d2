import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    from typing import Literal

    import marimo as mo
    from pydantic import BaseModel

    from agentpark import Agent, Approval, MultiInput, SaveFile, Switch, Trigger


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # Triage

    Sorts a customer's message. A bug becomes a report, a question gets a draft reply, and spam is dropped.
    Nothing is saved to `out/triage/` until you approve it, and you can edit it first.

    `agentpark run triage --file message.txt`
    """)


@app.cell
def _():
    message = Trigger("Since yesterday's update the export button does nothing. I use Firefox on Windows.")
    message
    return (message,)


@app.class_definition
class Verdict(BaseModel):
    kind: Literal["bug", "question", "spam"]


@app.cell
def _(message):
    verdict = Agent(
        message,
        system_prompt="Sort this message from a customer: is it a bug report, a question or spam?",
        output=Verdict,
        history=0,
    )
    verdict
    return (verdict,)


@app.cell
def _(message, verdict):
    route = Switch(message, on=verdict.data.kind, cases={"bug": "bug", "question": "question"})
    route
    return (route,)


@app.cell
def _(route):
    report = Agent(
        route["bug"],
        system_prompt="Turn this message into a bug report: a title, what happens, and what we still need to ask.",
        history=0,
    )
    report
    return (report,)


@app.cell
def _(route):
    reply = Agent(
        route["question"],
        system_prompt="Draft a short, kind reply. Put [brackets] around any fact that you do not know.",
        history=0,
    )
    reply
    return (reply,)


@app.cell
def _(reply, report):
    draft = MultiInput(report, reply)
    draft
    return (draft,)


@app.cell
def _(draft):
    check = Approval(draft, question="Save this?")
    check
    return (check,)


@app.cell
def _(check):
    saved = SaveFile(check.approved, file_path="out/triage")
    saved


if __name__ == "__main__":
    app.run()
