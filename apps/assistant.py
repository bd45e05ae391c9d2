import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    import marimo as mo

    from agentpark import Agent


@app.cell
def _():
    mo.md(r"""
    # Assistant

    Ask anything. It remembers your conversation, which no other visitor sees.
    """)


@app.cell
def _():
    assistant = Agent(
        system_prompt="You are a helpful assistant. Be brief and plain, and say so when you are not sure.",
    )
    assistant


if __name__ == "__main__":
    app.run()
