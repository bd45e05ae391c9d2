import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    import marimo as mo

    from agentpark import Approval, CodingTask, MergeBranch, MultiInput, Trigger, UsageError, node


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # Code change

    One coding agent makes a change, another reviews it, and you decide whether it is merged.
    It needs git and a CLI that you are logged in to: Claude Code, Codex or Gemini CLI.

    `agentpark run code_change "Add a --verbose option" --set repo=~/src/shop --set check="pytest -q"`
    """)


@app.cell
def _():
    repo = mo.ui.text(label="Repository")
    check = mo.ui.text(label="Check command")
    builder = mo.ui.dropdown(["claude", "codex", "gemini"], value="claude", label="Builder")
    reviewer = mo.ui.dropdown(["claude", "codex", "gemini"], value="claude", label="Reviewer")
    mo.vstack([repo, check, builder, reviewer])
    return builder, check, repo, reviewer


@app.cell
def _():
    goal = Trigger("Mend the spelling mistakes in the README.")
    goal
    return (goal,)


@app.function
@node(effect="pure")
def chosen(typed: str) -> str:
    if not typed.strip():
        raise UsageError("No repository is chosen. Fill in Repository, or add --set repo=DIR.")
    return typed.strip()


@app.cell
def _(repo):
    folder = chosen(repo.value)
    folder
    return (folder,)


@app.cell
def _(builder, check, folder, goal):
    build = CodingTask(goal, agent=builder.value, repo=folder, check=check.value or None)
    build
    return (build,)


@app.cell
def _(build, check, goal, reviewer):
    review = CodingTask(
        goal,
        build,
        agent=reviewer.value,
        role="a strict reviewer",
        prompt="Input 1 is a goal, and input 2 says what was done for it. Review that work, and mend what is wrong.",
        check=check.value or None,
    )
    review
    return (review,)


@app.cell
def _(build, review):
    approval = Approval(MultiInput(build, review, separator="\n\n"), question="Merge this work?")
    approval
    return (approval,)


@app.cell
def _(approval):
    merged = MergeBranch(approval.approved)
    merged


if __name__ == "__main__":
    app.run()
