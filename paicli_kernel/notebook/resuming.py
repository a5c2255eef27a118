"""A conversation belongs to its notebook. After a restart, the first turn offers to resume it."""

import re
from pathlib import Path

from ..agent import Agent
from ..context.conversations import IMPORTED_AT, VERSION, Conversation, list_conversations
from ..context.saver import Saver
from ..core.messages import Message
from ..safety.approval import Answer, one_line
from .drawing.markup import coloured, escape
from .frontend import Slot, ids_in_file, is_watched, open_notebook
from .listings import day
from .session import Session
from .widgets.card import Card
from .widgets.connection import can_listen

WAIT_SECONDS = 20  # whoever pressed Run All may have walked away
KEPT_CELL_IDS = 20
RESTARTED = (
    "The kernel has been restarted since the messages above. The variables, imports and functions "
    "from before are gone, unless a cell has made them again. Files are still there."
)


def offer_to_resume(session: Session, output: Slot) -> None:
    """Ask in `output`, which the turn draws over, whether to go on with the saved conversation."""
    agent, saver = session.agent, session.agent.hook(Saver, Saver(enabled=False))
    if saver.id is None:  # the turn may begin a new file
        ids = _ids_of_run_cells(session)
        saver.notebook, saver.cell_ids = str(open_notebook(ids) or ""), ids[-KEPT_CELL_IDS:]
    # A replay must start from an empty history, as its recording did.
    is_new = session.may_offer_resume and not (agent.history or session.tape)
    if is_new and saver.enabled and is_watched() and (saved := notebooks_conversation(session)):
        session.current_model()  # raises if there is none, before anything is asked
        answer = _ask(saved, output) if can_listen() else None
        if answer is None:  # `input()` has no time limit, so it cannot stand in for the card
            print(f"This notebook has a saved conversation: %agent_sessions resume {saved.id}")
        elif answer:
            resume(agent, saved.id)
    session.may_offer_resume = False


def resume(agent: Agent, number: int | None, fork: bool = False) -> Conversation:
    """`agent.resume`, and a note for the model if the conversation is older than this kernel."""
    conversation = agent.resume(number, fork)
    if conversation.updated.timestamp() < IMPORTED_AT:
        agent.history.append(Message("user", RESTARTED, note="restart"))
    return conversation


def notebooks_conversation(session: Session) -> Conversation | None:
    """The latest conversation that was held in the open notebook, under this name or another."""
    run_ids, workspace = _ids_of_run_cells(session), session.agent.workspace
    if not (notebook := open_notebook(run_ids)):
        return None
    saved_ids = ids_in_file(notebook)
    for saved in list_conversations(workspace.home, workspace.root):
        has_same_name = saved.notebook == str(notebook)
        if saved.cell_ids & saved_ids.union(run_ids):
            # If the old file still has these cells, this notebook is a copy and not a rename.
            is_own = has_same_name or not saved.cell_ids & ids_in_file(Path(saved.notebook))
        else:  # the name alone decides only where there are no ids: Untitled.ipynb is often reused
            is_own = has_same_name and not (saved.cell_ids and saved_ids)
        if is_own and saved.version <= VERSION:
            return saved
    return None


def _ask(saved: Conversation, output: Slot) -> Answer | None:
    question, began = "Go on with this notebook's conversation?", one_line(saved.title)
    html = (
        f"<b>{question}</b> It was last used {day(saved.updated)}, and began: {escape(began)}<br>"
        f"<small>{coloured(f'With no answer in {WAIT_SECONDS} seconds, a new one starts.')}</small>"
    )
    card = Card()
    try:
        go_on = card.button("Go on with it", "y", lambda: card.choose(Answer(True)), "primary")
        start_new = card.button("Start a new one", "n", lambda: card.choose(Answer(False)))
        card.show(output, question, html, [go_on, start_new])
        return card.wait(WAIT_SECONDS)
    finally:
        output.show({"text/plain": question})
        card.close()


def _ids_of_run_cells(session: Session) -> list[str]:
    """Only ids of the kind that a notebook's file holds. VS Code sends addresses instead."""
    ids = (cell.id or "" for cell in session.cells.all())
    return [id for id in dict.fromkeys(ids) if re.fullmatch(r"[\w-]{1,64}", id)]
