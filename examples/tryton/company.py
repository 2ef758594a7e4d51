"""Fill a new Tryton database: a company, its books for 2026, suppliers and two users.

Usage: /usr/bin/python3 company.py CONFIG DATABASE
"""
import datetime
import sys

from proteus import Model, Wizard, config

SUPPLIERS = [
    ("S-1", "Alder Paper Mill", "billing@alder.example"),
    ("S-2", "Brückner & Söhne", "rechnung@brueckner.example"),
    ("S-3", "Cordage, Inc.", "ar@cordage.example"),
    ("S-4", "O'Dell Freight", "accounts@odell.example"),
    ("S-5", "Ekström Verktyg", "faktura@ekstrom.example"),
]


def create(model, **values):
    record = Model.get(model)(**values)
    record.save()
    return record


def one(model, *domain):
    return Model.get(model).find(list(domain), limit=1)[0]


def open_company(session):
    euro = create("currency.currency", name="Euro", code="EUR", symbol="€")
    company = create("company.company", party=create("party.party", name="Harbour Works"), currency=euro)
    admin = one("res.user", ("login", "=", "admin"))
    admin.companies.append(company)
    admin.company = company
    admin.save()
    session._context = Model.get("res.user").get_preferences(True, {})
    return company


def open_books(company):
    chart = Wizard("account.create_chart")
    chart.execute("account")
    chart.form.account_template = one("account.account.template", ("parent", "=", None), ("name", "=", "Minimal Account Chart"))
    chart.form.company = company
    chart.execute("create_account")
    chart.form.account_payable = one("account.account", ("type.payable", "=", True))
    chart.form.account_receivable = one("account.account", ("type.receivable", "=", True))
    chart.execute("create_properties")

    def sequence(model, kind):
        return create(model, name=kind + " 2026", company=company, sequence_type=one("ir.sequence.type", ("name", "=", kind)))

    year = Model.get("account.fiscalyear")(
        name="2026", company=company, start_date=datetime.date(2026, 1, 1), end_date=datetime.date(2026, 12, 31),
        post_move_sequence=sequence("ir.sequence", "Account Move"))
    numbers = sequence("ir.sequence.strict", "Invoice")
    for kind in ("in_invoice", "in_credit_note", "out_invoice", "out_credit_note"):
        setattr(year.invoice_sequences[0], kind + "_sequence", numbers)
    year.save()
    year.click("create_period")


def add_suppliers():
    for code, name, email in SUPPLIERS:
        party = Model.get("party.party")(code=code, name=name)
        party.contact_mechanisms.new(type="email", value=email)
        party.save()


def add_user(company, login, *groups):
    """The user has no password yet, so the prepared database holds no usable secret."""
    user = Model.get("res.user")(name=login, login=login)
    user.groups.extend(one("res.group", ("name", "=", group)) for group in groups)
    user.companies.append(Model.get("company.company")(company.id))
    user.company = company
    user.save()


def main():
    company = open_company(config.set_trytond(sys.argv[2], config_file=sys.argv[1]))
    open_books(company)
    add_suppliers()
    add_user(company, "countersign", "Account")
    add_user(company, "clerk", "Account", "Party Administration")


if __name__ == "__main__":
    main()
