import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    import marimo as mo

    from agentpark import Agent, Echo, Loop, Trigger


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # Write and critique

    A writer drafts, a critic reads, and the writer revises: at most three times, or until the critic is content.

    `agentpark run write_and_critique "A note asking my landlord to mend the boiler"`
    """)


@app.cell
def _():
    brief = Trigger("A friendly note that asks the neighbours to keep the bike shed locked.")
    brief
    return (brief,)


@app.cell
def _(brief):
    draft = Agent(brief, system_prompt="Write what the brief asks for. Reply with the piece alone.", history=0)
    draft
    return (draft,)


@app.function
def improve(last):
    work = f"Brief: {last.data['brief']}\n\nDraft:\n{last.data['piece']}"
    critique = Agent(
        work,
        system_prompt="You are an editor. List the draft's worst faults, up to three. If it has none, reply READY.",
    )
    if critique.text.strip(" \n.!*").upper() == "READY":
        return {**last.data, "ready": True}
    revision = Agent(
        f"{work}\n\nCritique:\n{critique.text}",
        system_prompt="Revise the draft to meet the critique. Reply with the piece alone.",
    )
    return {**last.data, "piece": revision.text}


@app.cell
def _(brief, draft):
    rounds = Loop(
        {"brief": brief, "piece": draft, "ready": False},
        body=improve,
        until=lambda last: last.data["ready"],
        count=3,
    )
    rounds
    return (rounds,)


@app.cell
def _(rounds):
    piece = Echo(rounds.data["piece"])
    piece


if __name__ == "__main__":
    app.run()
