import pandas as pd
import pytest

RETAIL = {
    "online_retail.xlsx": lambda path: pd.read_excel(path, dtype=str, engine="openpyxl"),
    "online_retail_2010-12-01.csv": lambda path: pd.read_csv(path, dtype=str),
    "online_retail_semicolon.csv": lambda path: pd.read_csv(path, dtype=str, sep=";"),
}


def counts(nextevent, *arguments):
    summary = nextevent.json("replay", *arguments)
    return summary["baskets"], summary["subjects"], summary["rejected"]


@pytest.mark.parametrize("name", RETAIL)
def test_a_shops_exports_hold_what_pandas_finds(nextevent, data, name):
    rows = RETAIL[name](data / "files" / name)
    orders = rows[rows.Quantity.astype(int) > 0].groupby("InvoiceNo").CustomerID.first()
    subjects = orders.nunique() + orders.isna().sum()
    assert counts(nextevent, data / "files" / name) == (len(orders), subjects, 0)


def test_the_three_exports_agree_on_the_invoices_that_they_share(read, data):
    found = [read(data / "files" / name).baskets for name in RETAIL]
    by_invoice = [
        {basket: (who.partition("-")[0], items) for (who, basket), items in each.items()}
        for each in found
    ]
    assert len(by_invoice[1]) > 100
    for invoice, expected in by_invoice[1].items():
        assert by_invoice[0][invoice] == by_invoice[2][invoice] == expected


@pytest.mark.parametrize(("name", "separator"), [("groceries.csv", ","), ("retail.dat", None)])
def test_receipts_are_read_line_by_line(read, data, name, separator):
    lines = (data / "files" / name).read_text().splitlines()
    expected = [[item.strip() for item in line.split(separator)] for line in lines]
    assert read(data / "files" / name).items == expected


def test_a_shopify_export(nextevent, data):
    rows = pd.read_csv(file := data / "files/shopify_orders.csv")
    owners = rows.groupby("Name").Email.first()
    assert counts(nextevent, file) == (len(owners), owners.nunique() + owners.isna().sum(), 0)


@pytest.mark.parametrize(
    ("name", "patients"),
    [
        ("fhir_bulk", 13),
        ("fhir_bundles", 4),
        ("omop_condition_occurrence.csv", 200),
        ("cdisc_sdtm_ae.csv", 225),
    ],
)
def test_clinical_exports_replay(nextevent, data, name, patients):
    assert counts(nextevent, data / "clinical" / name, "--profile", "clinical")[1:] == (patients, 0)
