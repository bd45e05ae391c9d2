import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    import marimo as mo

    from agentpark import Approval, GuiAgent, Trigger


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # Desktop task

    A vision model does a task with your mouse and keyboard, once you approve. It needs the `desktop` extra.
    Screenshots go to the model's provider. To stop it, press Stop, or hold the pointer in a corner of the screen.

    `agentpark run desktop_task "Open the calculator and work out 17 times 23"`
    """)


@app.cell
def _():
    task = Trigger("Open the calculator and work out 17 times 23.")
    task
    return (task,)


@app.cell
def _(task):
    consent = Approval(task, question="Let a model see your screen, and use your mouse and keyboard, for this task?")
    consent
    return (consent,)


@app.cell
def _(consent):
    work = GuiAgent(consent.approved, max_steps=20)
    work


if __name__ == "__main__":
    app.run()
