"""What ASSOC and IMPL share: each is 4ft, kept to one class of quantifiers."""

from collections.abc import Iterator

from sqlguha.errors import Problem
from sqlguha.procedures.fourft import FourFt
from sqlguha.quantifiers import catalogue
from sqlguha.quantifiers.measures import Kind
from sqlguha.task.automatic import Keys
from sqlguha.task.model import Task

OR_4FT = 'or set procedure = "4ft".'


class Classical(FourFt):
    quantifier_class: Kind
    adjective: str
    """What that class is called."""
    examples: str
    """Some of its quantifiers."""

    def class_problems(self, task: Task) -> Iterator[Problem]:
        quantifiers, _ = catalogue.build(task.quantifiers)
        shaping = [quantifier for quantifier in quantifiers if not quantifier.sizing]
        for quantifier in shaping:
            if self.quantifier_class not in quantifier.kind:
                key, _, _ = quantifier.name.partition(" ")
                yield Problem(
                    f"quantifiers.{key}",
                    f"is not {self.adjective}, as {self.name} needs. Use {self.examples}, {OR_4FT}",
                )
        if not shaping:
            remedy = f"Add {self.examples}."
            yield Problem("quantifiers", f"{self.name} needs an {self.adjective} one. {remedy}")

    def weaker_quantifiers(self, base: int) -> list[Keys]:
        """Those of 4ft would not be of the class."""
        return []
