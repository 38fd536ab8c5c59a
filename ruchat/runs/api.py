"""The one public way to start a run."""

from ruchat.core.result import Result
from ruchat.runs import session
from ruchat.runs.order import Order


async def run(order: Order) -> Result:
    """Works on a goal. Raises RuchatError when the run cannot start; any later outcome is in the Result."""
    return await session.run(order)
