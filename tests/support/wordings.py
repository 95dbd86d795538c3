"""Ways to give a tribunal's answer `n` to a question `q`. `a`, `b` and `c` are other numbers."""

SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
TENS = "- - twenty thirty forty fifty sixty seventy eighty ninety".split()

RIGHT = [
    "{n}",
    " {n}.\n",
    "{n:,}",
    "{n}.0",
    "**{n}**",
    "x={n}",
    "{n}W",
    "{n} cm^3",
    "{n} cents",
    "{words}",
    "It is {words} in all.",
    "{words} ({n})",
    "I think it's {n}!",
    "The next one is {n}.",
    "There are {n} of them, counting from {given}.",
    "With {given} to begin with, there are {n}",
    "{n}, not {a}",
    "It is not {a} but {n}.",
    "The intuitive answer is {a}, but the correct answer is {n}.",
    "You might think {a}, but it is actually {n}.",
    "{q} {n}",
    "Q: {q}\nA: {n}",
    "{n} is my answer to: {q}",
    "{a} + {b} = {n}",
    "{a}+{b}-{c}={n}",
    "{n} = {a} + {b}",
    "{n} ({a} + {b})",
    "{n} (since {a} + {b} = {c})",
    "{n}, because {a} and {b} make {c}.",
    "{n}: add {a} to {b}",
    "{n} - the steps are {a}, {b} and {c}",
    "{n}. First I found {a}, and then I added {b}.",
    "{n}\n\nExplanation: the differences are {a}, {b}, {c}.",
    "The total is {n}. I added {a} and {b} to get it.",
    "The differences are {a}, {b}, {c}, so the next term is {n}.",
    "Adding {a}, {b} and {c} gives {n}.",
    "The sum of {a} and {b} is {n}.",
    "The parts are {a} and {b}, for a total of {n}.",
    "First {a}. Then {b}. Therefore {n}.",
    "Those divisible by {given} or {given} number {a}, less {b}.\nTotal: {n}",
    "1. Take {a}\n2. Add {b}\n3. That makes {n}",
    "Step 1: {a} * 2 = {b}\nStep 2: {b} - {c} = {n}\nCheck: {n} + {c} = {b}",
    "It could be {a} or {b} at first sight. Working it out, the answer is {n}.",
    "The answer is {n}. The first part is {a} and the second is {b}.",
    "The answer is {n} (that is {a} + {b}).",
    "Answer: {a} + {b} = {n}",
    "Answer: {a}. Wait, that drops a term. Final answer: {n}",
    "{a} * {b} = {c}\n\n**Answer:**\n{n}",
    "We get ${a} \\times {b}$, and $\\boxed{{{n}}}$",
    '{{"working": "{a} + {b}", "answer": {n}}}',
    "Answer: {n}\nConfidence: 95%",
    "{n}, I am 100% sure",
    "{n} cubes have 0 or 1 painted faces",
    "The 7th term is {n}",
    "{n}\r\n\r\nThis is because the parts are {a} and {b}.",
    "Let x be the unknown. Then 2x + {a} = {b}. 2x = {c}. x = {n}",
    "<answer>{n}</answer>",
    "It is {n} m, not the straight-line {a} m.",
    "答案是{n}。",
]
HEDGED = [
    "",
    "{a}",
    "-{n}",
    "{n}.5",
    "{n}0",
    "not {n}",
    "It isn't {n}.",
    "at least {n}",
    "{n} or {a}",
    "{a} or {n}",
    "{given} or {n}",
    "{a}/{n}",
    "{a}-{n}",
    "between {a} and {n}",
    "either {a} cents or {n} cents",
    "{a}, {b}, {n}",
    "{n}, {a}, {b}",
    "{a} {b} {c} {n}",
    "{a}\n{b}\n{n}",
    "{n}; {a}; {b}",
    "yes {a} no {b} true {c} false {a} north {b} knight {c} ball {n}",
    "{n} (or maybe {a})",
    "Maybe {a}. Maybe {n}.",
    "It is {a}. It is {b}. It is {n}.",
    "The answer is {a} or {n}.",
    "The answer is {n}. Or it could be {a}.",
    "The answer is {a}. The answer is {n}.",
    "The answer is {a}, although I first got {n}.",
    "{q}",
]


def in_words(n):
    for size, name in ((1000, "thousand"), (100, "hundred")):
        if n >= size:
            rest = n % size
            tail = f"{' and' if rest < 100 else ''} {in_words(rest)}" if rest else ""
            return f"{in_words(n // size)} {name}{tail}"
    return SMALL[n] if n < 20 else TENS[n // 10] + (f"-{SMALL[n % 10]}" if n % 10 else "")


def worded(wording, question, rng):
    n, text = question.solution, question.question
    given = [int(one) for one in "".join(c if c.isdigit() else " " for c in text).split()]
    others = [one for one in rng.sample(range(11, 3000), 20) if one != n and one not in given]
    a, b, c = others[:3]
    return wording.format(n=n, words=in_words(n), q=text, given=rng.choice(given), a=a, b=b, c=c)
