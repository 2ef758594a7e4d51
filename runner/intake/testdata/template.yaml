countersign: 1
vendor: Harbour Tools Ltd
match: [Harbour Tools]
lines: '^\d+ x .* (\S+)$'
fields:
  invoice_id: Invoice no.
  issue_date: {label: Date, below: true}
  due_date: {label: Due, optional: true}
  po_number: {label: Your order, optional: true}
  currency: {value: EUR}
  net: Subtotal
  tax: Tax
  total: Total
  iban: IBAN
  discount_percent: {label: Terms, pattern: '([\d.,]+) ?%', type: decimal, optional: true}
