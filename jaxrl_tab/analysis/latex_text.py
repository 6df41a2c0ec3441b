"""Writing any text so that pdflatex prints it as it is, with no package loaded."""

import re
import unicodedata

_TEXT = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",  # the default roman font has only curly quotes
    "–": "{--}",
    "—": "{---}",
    "‘": "{`}",
    "’": "{'}",
    "“": "{``}",
    "”": "{''}",
    "…": r"\ldots{}",
    "ß": r"\ss{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "œ": r"\oe{}",
    "Œ": r"\OE{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "ı": r"\i{}",
    "§": r"\S{}",
    "©": r"\copyright{}",
    "£": r"\pounds{}",
    "€": r"\texteuro{}",
    "°": r"\textdegree{}",
}
# The Greek letters that look like Latin ones have no commands.
_TEXT |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_COMMANDS = """
    α alpha  β beta  γ gamma  δ delta  ε varepsilon  ϵ epsilon  ζ zeta  η eta  θ theta  ϑ vartheta
    ι iota  κ kappa  λ lambda  μ mu  ν nu  ξ xi  π pi  ϖ varpi  ρ rho  ϱ varrho  σ sigma  ς varsigma
    τ tau  υ upsilon  φ varphi  ϕ phi  χ chi  ψ psi  ω omega  Γ Gamma  Δ Delta  Θ Theta  Λ Lambda
    Ξ Xi  Π Pi  Σ Sigma  Υ Upsilon  Φ Phi  Ψ Psi  Ω Omega  ± pm  × times  ÷ div  · cdot  ∗ ast
    ≤ leq  ≥ geq  ≠ neq  ≈ approx  ≡ equiv  ∼ sim  ∝ propto  ∞ infty  ∈ in  ∇ nabla  ∂ partial
    √ surd  ∑ sum  ∆ Delta  ℓ ell  → rightarrow  ← leftarrow  ↑ uparrow  ↓ downarrow  ⇒ Rightarrow
    ↔ leftrightarrow  † dagger  ‡ ddagger  • bullet  ⋆ star  ‖ Vert  ⟨ langle  ⟩ rangle  ⊤ top
"""
_MATH = {symbol: rf"\{name}" for symbol, name in re.findall(r"(\S) (\w+)", _COMMANDS)}
_MATH |= {"−": "-", "′": "'", "⁄": "/"}
_ACCENTS = {  # in text, and in mathematics
    "\N{COMBINING GRAVE ACCENT}": ("`", "grave"),
    "\N{COMBINING ACUTE ACCENT}": ("'", "acute"),
    "\N{COMBINING CIRCUMFLEX ACCENT}": ("^", "hat"),
    "\N{COMBINING TILDE}": ("~", "tilde"),
    "\N{COMBINING MACRON}": ("=", "bar"),
    "\N{COMBINING BREVE}": ("u", "breve"),
    "\N{COMBINING DOT ABOVE}": (".", "dot"),
    "\N{COMBINING DIAERESIS}": ('"', "ddot"),
    "\N{COMBINING RING ABOVE}": ("r", "mathring"),
    "\N{COMBINING CARON}": ("v", "check"),
    "\N{COMBINING DOUBLE ACUTE ACCENT}": ("H", None),
    "\N{COMBINING CEDILLA}": ("c", None),
}
_WITH_ITS_ACCENTS = re.compile(r".[\u0300-\u036f]*", re.DOTALL)


def escaped(text: str) -> str:
    """`text` as LaTeX. A character that pdflatex has no font for is left, as the only non-ASCII."""
    letters = _WITH_ITS_ACCENTS.findall(unicodedata.normalize("NFC", text))
    written = "".join(
        _letter(letter) + "{}" * (letter == following and letter in "-',")  # or the two would fuse
        for letter, following in zip(letters, [*letters, ""][1:], strict=True)
    )
    # The break that ends the row before would take either of these for its own option.
    return re.sub(r"^ *([\[*])", r"{\1}", written)


def _letter(letter: str) -> str:
    """One character, with any accents that follow it."""
    if letter in _TEXT:
        return _TEXT[letter]
    if letter in _MATH:
        return rf"\ensuremath{{{_MATH[letter]}}}"
    if letter.isspace():
        return " "
    if not letter.isprintable():
        return escaped(ascii(letter)[1:-1])
    if len(parts := unicodedata.normalize("NFD", letter)) == 2 and parts[1] in _ACCENTS:
        return _accented(*parts)
    if (plain := unicodedata.normalize("NFKC", letter)) == letter:
        return letter
    if place := re.match("<(sub|super)>", unicodedata.decomposition(letter)):
        return rf"\text{place[1]}script{{{escaped(plain)}}}"
    return escaped(plain)


def _accented(base: str, accent: str) -> str:
    in_text, in_math = _ACCENTS[accent]
    if base in _MATH and in_math:
        return rf"\ensuremath{{\{in_math}{{{_MATH[base]}}}}}"
    return rf"\{in_text}{{{_letter(base)}}}"
