import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    import marimo as mo

    from agentpark import Agent, Approval, SaveFile, Trigger


@app.cell
def _():
    mo.md(r"""
    # Reply writer

    Paste a message, and say what you want to answer. Once you approve the draft, which you can edit first,
    it is saved in `out/replies/`.
    """)


@app.cell
def _():
    tone = mo.ui.dropdown(["friendly", "formal", "firm"], value="friendly", label="Tone", allow_select_none=False)
    words = mo.ui.slider(30, 300, step=10, value=100, label="Most words", show_value=True)
    aim = mo.ui.text("Say yes, and thank them.", label="What you want to say", full_width=True)
    mo.vstack([mo.hstack([tone, words], justify="start", gap=2, wrap=True), aim])
    return aim, tone, words


@app.cell
def _():
    message = Trigger("Hello, could we move Thursday's meeting to Friday at ten? Sam")
    message
    return (message,)


@app.cell
def _(aim, message, tone, words):
    draft = Agent(
        message,
        system_prompt=(
            f"Write a {tone.value} reply to this message, in at most {words.value} words. "
            f"Its aim: {aim.value} Give the reply alone."
        ),
        history=0,
    )
    draft
    return (draft,)


@app.cell
def _(draft):
    check = Approval(draft, question="Save this reply?")
    check
    return (check,)


@app.cell
def _(check):
    saved = SaveFile(check.approved, file_path="out/replies")
    saved


if __name__ == "__main__":
    app.run()
