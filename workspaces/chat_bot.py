import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    from typing import Literal

    import marimo as mo
    from pydantic import BaseModel

    from agentpark import Agent, Approval, Ask, ChannelReceiver, ChannelSender, MultiInput, Response, SaveFile, Switch


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # Chat bot

    Sorts each message from a chat. A question is answered, with that chat's history. For a bug, the bot asks for
    details, and saves a report to `out/bugs/` once you approve it. Spam is dropped.

    1. `agentpark channels login telegram`
    2. `agentpark start chat_bot`, and leave `agentpark serve` running
    3. `agentpark channels pair telegram --approver`, and send the bot what it prints

    For Weixin, write `weixin` in these commands and in the next cell. Run by hand, it replies to whoever wrote last.
    """)


@app.cell
def _():
    support = ChannelReceiver(channel="telegram")
    support
    return (support,)


@app.class_definition
class Verdict(BaseModel):
    kind: Literal["bug", "question", "spam"]


@app.cell
def _(support):
    verdict = Agent(
        support,
        system_prompt="Sort this chat message: a bug report, spam, or else a question. Small talk is a question.",
        output=Verdict,
        history=0,
    )
    verdict
    return (verdict,)


@app.cell
def _(support, verdict):
    route = Switch(support, on=verdict.data.kind, cases={"bug": "bug", "question": "question"})
    route
    return (route,)


@app.cell
def _(route):
    answer = Agent(route["question"], system_prompt="Answer briefly, in plain text. Say so when you do not know.")
    answer
    return (answer,)


@app.cell
def _(route):
    details = Ask("Sorry about that. What did you do, and what did you expect?", after=route["bug"])
    details
    return (details,)


@app.cell
def _(details, route):
    report = Agent(
        route["bug"],
        details,
        system_prompt="Turn these messages into a bug report: a title, the steps, and what was expected.",
        history=0,
    )
    report
    return (report,)


@app.cell
def _(report):
    check = Approval(report, question="File this bug?")
    check
    return (check,)


@app.cell
def _(check):
    saved = SaveFile(check.approved, file_path="out/bugs")
    saved
    return (saved,)


@app.cell
def _(saved):
    thanks = Response(saved, text="Thank you. The bug is filed.")
    thanks
    return (thanks,)


@app.cell
def _(answer, thanks):
    reply = MultiInput(answer, thanks)
    reply
    return (reply,)


@app.cell
def _(reply):
    sent = ChannelSender(reply)
    sent


if __name__ == "__main__":
    app.run()
