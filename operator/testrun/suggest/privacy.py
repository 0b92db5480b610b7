"""What may leave for a model: no file that holds secrets, and the rest redacted."""

import os
import re

from testrun.core import envfiles
from testrun.runner.redaction import MASK, Redactor
from testrun.suggest import literals
from testrun.suggest.tree import Tree, name

KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")

_SECRET_FILE = re.compile(
    r"(^|/)(\.?(secrets?|credentials?)([./_-]|$)|\.(auth|aws|ssh|kube)/|\.(npmrc|netrc|pypirc)$|id_(rsa|ed25519|ecdsa)"
    r"|local_settings\.py$)|[._-](secrets?|credentials?)\.\w+$|\.(pem|key|p12|pfx|jks|tfvars|tfstate)$",
    re.IGNORECASE,
)
_SECRET_CONTENT = re.compile(r'PRIVATE KEY( BLOCK)?-----|^kind: Secret\b|"type": *"service_account"', re.MULTILINE)
_WORD = (
    r"(?:(?i:secret|passw(?:or)?d|passphrase|pwd|token|(?:api|access|private|signing|anon|role)[_-]?key|credential|dsn)"
    r"|(?:(?<![A-Za-z])(?:pass|PASS|KEY)|Pass|_key|(?<=[a-z])Key)(?![A-Za-z]))"
)
_ASSIGNMENT = re.compile(r"""^\s*(?:export\s+)?([\w.-]+)\s*=[ \t]*(?:"([^"]*)"|'([^']*)'|(\S*))""", re.MULTILINE)
_QUOTED = r"""(?P<quote>['"`])(?:\\.|(?!(?P=quote))[^\\\n]){1,2000}(?P=quote)"""
# For what no parser reads: comments, markup and messages.
_IN_QUOTES = [
    # password = "…", "apiKey": "…", token: str = "…", and a fallback: process.env.SECRET || "…"
    re.compile(
        rf"""({_WORD}\w{{0,40}}['"]?[\])]?(?:: ?\w{{1,20}})?"""
        rf"""\s{{0,20}}(?:[:=]|===?|!==?|\|\||\?\?|or )\s{{0,20}}[bf]?){_QUOTED}"""
    ),
    re.compile(
        rf"""((?:getenv|environ\.get|env|config)\(['"]\w{{0,40}}{_WORD}\w{{0,40}}['"],\s*(?:default=)?){_QUOTED}"""
    ),
    re.compile(rf"""({_WORD}.{{0,60}}?\.(?:fill|type)\(|\.fill\(.{{0,60}}?{_WORD}.{{0,20}}?,\s*){_QUOTED}"""),
]
_SHAPES = re.compile(
    r"\b(?:[sr]k[-_][\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|xox[a-z]-[\w-]{10,}|(?:glpat-|npm_|whsec_|sb_secret_)"
    r"[\w-]{20,}|SG\.[\w.-]{40,})|(?<=://)[^\s/'\"`]{1,500}(?=@)|(?<=hooks\.slack\.com/)[\w/]+"
)
_BARE = re.compile(
    rf"((?:\b[A-Z_]{{0,40}}(?:SECRET|PASS|TOKEN|KEY)[A-Z_]{{0,40}}|[?&]\w{{0,40}}{_WORD})="
    rf"|(?<![\w-])--[\w-]{{0,40}}(?:{_WORD}|-key)[= ]['\"]?)[^\s&'\"`$]+"
)


def _is_env_file(path: str) -> bool:
    return envfiles.is_one(path) or name(path) == ".flaskenv"  # uploads keep that one, as an app needs it to start


def holds_secrets(path: str, text: str) -> bool:
    return _is_env_file(path) or bool(_SECRET_FILE.search(path) or _SECRET_CONTENT.search(text))


class Censor:
    """Knows the providers' keys and the values in the tree's environment files, the ignored ones too."""

    def __init__(self, tree: Tree | None = None) -> None:
        values = [os.environ.get(variable, "") for variable in KEY_VARIABLES]
        for path in filter(_is_env_file, (*tree.files, *tree.ignored)) if tree else ():
            if tree and not envfiles.is_example(path):
                found = ((key, "".join(value)) for key, *value in _ASSIGNMENT.findall(tree.read(path)))
                values += [value for key, value in found if len(value) >= 16 or re.search(f"{_WORD}|KEY|PASS", key)]
        self._redactor = Redactor(values)

    def code(self, path: str, text: str) -> str:
        return self(literals.masked(path, text, re.compile(_WORD).search))

    def __call__(self, text: str) -> str:
        text = _BARE.sub(rf"\1{MASK}", _SHAPES.sub(MASK, self._redactor.text(text)))
        for pattern in _IN_QUOTES:
            text = pattern.sub(rf"\1\g<quote>{MASK}\g<quote>", text)
        return text
