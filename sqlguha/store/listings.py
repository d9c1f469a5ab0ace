"""Where each procedure's rules are, and how to list them."""

from typing import NamedTuple


class Listing(NamedTuple):
    view: str
    strength: str
    """What to sort by, unless the user says otherwise."""
    size: str
    """The rows that a rule rests on."""
    shown: str
    """The columns that a terminal shows beside the size and the rule."""

    @property
    def compared(self) -> str:
        """The measure by which a rule has become stronger or weaker."""
        return {"rules": "confidence", "correl_rules": "coefficient"}.get(self.view, self.strength)

    @property
    def table(self) -> str:
        """Where the rules' cedents are numbered."""
        own = {"rules": "guha_rules", "correl_rules": "guha_correlations"}
        return own.get(self.view, "guha_findings")


_TWO = "confidence1, confidence2"
LISTINGS = {
    **dict.fromkeys(("4ft", "assoc", "impl"), Listing("rules", "lift", "a", "confidence, lift")),
    "correl": Listing("correl_rules", "abs(coefficient)", "n", "coefficient"),
    "sd4ft": Listing("sd4ft_rules", "gap", "a1 + a2", _TWO),
    "ac4ft": Listing("ac4ft_rules", "gap", "a1 + a2", _TWO),
    "cf": Listing("cf_rules", "distance", "n", "distance, counts"),
    "uic": Listing("uic_rules", "score", "n", "score, lift, counts"),
    "kl": Listing("kl_rules", "cramers_v", "n", "chi_square, cramers_v, kendall"),
    "sdcf": Listing("sdcf_rules", "gap", "n1 + n2", "gap, counts1, counts2"),
    "sdkl": Listing("sdkl_rules", "gap", "n1 + n2", "gap, kendall1, kendall2"),
}
