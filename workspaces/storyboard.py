import marimo

__generated_with = "0.26.1"
app = marimo.App()

with app.setup:
    import marimo as mo
    from pydantic import BaseModel, Field

    from agentpark import Agent, Approval, ImageGeneration, Map, Trigger, VideoGeneration


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # Storyboard

    An agent plans the shots, their stills are drawn side by side, and once you approve them they become a film.
    The film needs `ARK_API_KEY`, and that key can draw the stills too. Both are paid for.

    `agentpark run storyboard "A paper boat finds the sea"`
    """)


@app.class_definition
class Board(BaseModel):
    style: str = Field(description="The look and the characters that all shots share.")
    shots: list[str] = Field(min_length=2, max_length=4, description="What each shot shows.")


@app.cell
def _():
    idea = Trigger("A paper boat finds the sea.")
    idea
    return (idea,)


@app.cell
def _(idea):
    board = Agent(idea, system_prompt="Plan a ten-second animated film in three shots.", output=Board, history=0)
    board
    return (board,)


@app.cell
def _(board):
    stills = Map(
        [f"{board.data.style}\n\n{shot}" for shot in board.data.shots],
        body=lambda shot: ImageGeneration(shot, aspect_ratio="16:9", filename_prefix="still"),
    )
    stills
    return (stills,)


@app.cell
def _(stills):
    check = Approval(stills, question="Make a film of these stills?")
    check
    return (check,)


@app.cell
def _(board, check):
    script = "\n".join(f"Image {number}: {shot}" for number, shot in enumerate(board.data.shots, 1))
    film = VideoGeneration(
        f"{board.data.style}\n\nShow these shots in order.\n{script}",
        reference_images=check.approved,
        ratio="16:9",
        duration=10,
    )
    film


if __name__ == "__main__":
    app.run()
