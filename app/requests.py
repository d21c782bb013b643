"""What the jobs' requests have in common, with its limits. Nothing reaches a model unless it is `Checked`."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from d3pm.config import OWN_NAME

CLOCK = 1000  # depth is in thousandths: of T, or of the information
MAX_STEPS, MAX_SEED, MAX_TYPED, MAX_POSITIONS = 200, 2**32 - 1, 10_000, 128 * 128 * 3
MAX_COLUMNS, MAX_EDITED, MAX_GIF_FRAMES = 4, 8, 60
KINDS = ("uniform", "absorbing", "gaussian")
SENTENCE = "the children walked to the market in the early morning"

Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Time = Annotated[int, Field(ge=0, le=10_000)]
Name = Annotated[str, Field(max_length=200)]  # only ever looked up among the models on offer
States = Annotated[list[Annotated[int, Field(ge=-1, le=2**31)]], Field(min_length=1, max_length=MAX_POSITIONS)]
Typed = Annotated[str, Field(max_length=MAX_TYPED)]
Schedule = Literal["linear", "cosine", "inverse"]

RULES = {
    "steps": f"The number of steps must be a whole number from 1 to {MAX_STEPS}.",
    "depth": f"The time to corrupt up to must be a whole number from 1 to {CLOCK:,}.",
    "seed": f"The seed must be a whole number from 0 to {MAX_SEED:,}.",
    "sentence": "The sentence is too long, or is not text.",
    "columns": f"Choose at least one corruption and at most {MAX_COLUMNS}, from those on offer.",
}


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def parsed[Request: Checked](kind: type[Request], given: bytes | dict[str, object]) -> Request:
    """Raises ValueError, in words for the visitor."""
    try:
        return kind.model_validate_json(given) if isinstance(given, bytes) else kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        where, reason = [str(part) for part in first["loc"]], first["msg"].removeprefix("Value error, ")
        plain = reason if first["type"] == "value_error" else f"{' '.join(where)[:80] or 'The request'}: {reason}."
        raise ValueError(RULES.get(where[0], plain) if where else plain) from None


class Design(Checked):
    """A visitor's own corruption: a mix of four, or else an edited `matrix`."""

    uniform: Share = 0.15
    absorbing: Share = 0.35
    gaussian: Share = 0.5
    band: Share = 0.0
    level: Share = 0.0  # absorbed to, as a share of the range
    width: Share = 0.1  # of the band, likewise
    schedule: Schedule = "inverse"
    strength: float = Field(default=1.5, ge=0.01, le=3)
    T: int = Field(default=100, ge=2, le=1000)
    matrix: Annotated[tuple[tuple[float, ...], ...], Field(max_length=MAX_EDITED)] = ()
    drift: Share = 0.0  # of the steps are Gaussian beside the matrix, since no fixed matrix can stand for those

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(not 0 <= weight <= 1e6 for row in self.matrix for weight in row):
            raise ValueError("The matrix's weights must lie from 0 to a million.")
        if len(self.matrix) == 1 or any(len(row) != len(self.matrix) for row in self.matrix):
            raise ValueError("The matrix must be square, with at least two rows.")
        if empty := [i for i, row in enumerate(self.matrix) if sum(row) < 1e-6]:
            raise ValueError(f"The matrix needs some weight in every row, and row {empty[0]} has none.")
        if not self.matrix and self.uniform + self.absorbing + self.gaussian + self.band < 1e-6:
            raise ValueError("Give at least one kind of noise some weight.")
        return self


class Column(Checked):
    kind: str = Field(pattern=f"^{OWN_NAME}$")  # one of KINDS, a design, or a model's own corruption
    schedule: Schedule | Literal["usual"] = "usual"


STANDARD = (Column(kind="uniform"), Column(kind="absorbing"), Column(kind="gaussian"))


class Inputs(Checked):
    """A model's name, if empty, stands for the first on offer. `picture` is its states, row by row."""

    picture_model: Name = ""
    text_model: Name = ""
    design: Design = Design()
    seed: Seed = 0


class Compare(Inputs):
    picture: States
    sentence: Typed = SENTENCE
    columns: tuple[Column, ...] = Field(default=STANDARD, min_length=1, max_length=MAX_COLUMNS)
    steps: int = Field(default=50, ge=1, le=MAX_STEPS)
    depth: int = Field(default=400, ge=1, le=CLOCK)
    align: Literal["time", "information"] = "time"
