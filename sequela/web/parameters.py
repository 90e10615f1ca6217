"""What several routes take from a request."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Any

from fastapi import Depends, Form, Query, Request
from pydantic import BaseModel, BeforeValidator, Field
from starlette.datastructures import FormData

from sequela.workflow.plans import LARGEST_ID

Day = Annotated[
    Annotated[date, Field(ge=date(1971, 1, 1), le=date(2999, 1, 1))] | None, BeforeValidator(lambda text: text or None)
]
RevisionNumber = Annotated[
    int | None, Query(ge=1, le=LARGEST_ID, description="An earlier revision. By default, the plan as it stands.")
]
Text = Annotated[str, Form()]
PageNumber = Annotated[int, Field(ge=1, le=1_000_000)]


class Search(BaseModel):
    search: str = Field("", max_length=200, description="Words from the patient's id or name, or the plan's label.")
    since: Day = Field(None, description="Last changed on or after this day, in the node's time zone.")
    until: Day = Field(None, description="Last changed on or before this day.")

    def conditions(self) -> dict[str, Any]:
        """For `find_plans`."""
        return {
            "search": self.search,
            "since": self.since and _midnight(self.since),
            "before": self.until and _midnight(self.until + timedelta(days=1)),
        }


def _midnight(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


async def _form(request: Request) -> FormData:
    return await request.form(max_files=0)


# For a form whose fields depend on the plan.
AnyForm = Annotated[FormData, Depends(_form)]
