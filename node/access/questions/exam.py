"""Draws one sitting's questions from a seed, and marks the answers."""

from collections.abc import Mapping, Sequence
from random import Random

from node.access.questions.answers import MIN_SOLUTION, final_answer, normalized, numbers_in
from node.access.questions.domains import DOMAIN_TEMPLATES
from node.access.questions.general import GENERAL_TEMPLATES, QuestionTemplate
from protocol.api.tribunal import TribunalQuestion
from protocol.paper import Grade, Grading

POINTS = 2
MAX_ANSWER_CHARS = 4000
PASS_PERCENT = 60
_GRADES: list[tuple[int, Grade]] = [
    (80, "distinction"),
    (PASS_PERCENT, "pass"),
    (40, "conditional"),
    (0, "fail"),
]


class SolvedQuestion(TribunalQuestion):
    solution: int

    def without_solution(self) -> TribunalQuestion:
        return TribunalQuestion(id=self.id, category=self.category, question=self.question)


def draw(seed: bytes, domain: str) -> list[SolvedQuestion]:
    """Returns one question of each category, in an order that the seed decides."""
    rng = Random(seed)
    chosen = [(category, rng.choice(templates)) for category, templates in GENERAL_TEMPLATES.items()]
    chosen.append(("domain", DOMAIN_TEMPLATES[domain]))
    rng.shuffle(chosen)
    return [_generate(rng, question_id(place), *one) for place, one in enumerate(chosen, 1)]


def question_id(place: int) -> str:
    """Places count from 1."""
    return f"q{place}"


def _generate(rng: Random, id: str, category: str, template: QuestionTemplate) -> SolvedQuestion:
    while True:
        text, solution = template(rng)
        if solution >= MIN_SOLUTION and solution not in numbers_in(normalized(text)):
            return SolvedQuestion(id=id, category=category, question=text, solution=solution)


def mark(questions: Sequence[SolvedQuestion], answers: Mapping[str, str]) -> dict[str, int]:
    """Returns each question's points, by its id."""
    return {
        one.id: POINTS if final_answer(answers.get(one.id, ""), one.question) == one.solution else 0
        for one in questions
    }


def grading_of(marks: Mapping[str, int]) -> Grading:
    score, max_score = sum(marks.values()), POINTS * len(marks)
    grade = next(grade for percent, grade in _GRADES if 100 * score >= percent * max_score)
    return Grading(grade=grade, score=score, max_score=max_score)


def has_passed(grading: Grading) -> bool:
    return 100 * grading.score >= PASS_PERCENT * grading.max_score
