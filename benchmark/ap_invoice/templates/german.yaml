countersign: 1
match: ["Rechnungsnummer"]
fields:
  invoice_id: Rechnungsnummer
  issue_date: Rechnungsdatum
  vendor: Lieferantennummer
  po_number: Bestellung
  currency: Zahlung in
  net: Netto
  tax: Umsatzsteuer
  total: Gesamtbetrag
  iban: IBAN
  due_date: Zahlbar bis
  discount_percent: {label: Skontosatz}
  discount_until: {label: Skonto bis, type: date}
