"""The one public way to start a run."""

from ruchat.app import launch
from ruchat.app.order import Order
from ruchat.core.result import Result


async def run(order: Order) -> Result:
    """Works on a goal. Raises RuchatError when the run cannot start; any later outcome is in the Result."""
    return await launch.run(order)
