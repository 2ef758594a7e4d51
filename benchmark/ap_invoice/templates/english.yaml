countersign: 1
match: ["Invoice number"]
fields:
  invoice_id: Invoice number
  issue_date: Invoice date
  vendor: Supplier number
  po_number: Purchase order
  currency: Currency
  net: Net
  tax: Tax
  total: Total
  iban: IBAN
  due_date: Due date
  discount_percent: {label: Discount percent}
  discount_until: {label: Discount until, type: date}
