"""Tables that no starter task uses, so that a benchmark has tasks that the gate never saw."""

from pathlib import Path

from verify.suite.shipped_tables import ShippedTable


class HeldOutTable(ShippedTable):
    @property
    def content(self) -> bytes:
        return (Path(__file__).parent / "tables" / self.file).read_bytes()


REGRESSION: dict[str, ShippedTable] = {
    "travel-cost": HeldOutTable(
        "modechoice.csv",
        "invc",
        # Not gc, which is computed from the target.
        ["mode", "ttme", "invt", "hinc", "psize"],
        "Predict the cost of a journey from its mode, its duration and the travellers.",
    ),
    "doctor-visits": HeldOutTable(
        "randhie.csv", "mdvis", None, "Predict a person's visits to a doctor from their health and insurance."
    ),
}
CLASSIFICATION: dict[str, ShippedTable] = {
    "breast-cancer": HeldOutTable(
        "breast_cancer.csv", "diagnosis", None, "Tell a malignant from a benign mass by its cell nuclei."
    ),
    "digits": HeldOutTable("digits.csv", "digit", None, "Tell a handwritten digit from its 8 by 8 image."),
}
