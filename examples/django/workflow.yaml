countersign: 1
name: vendor-bills

items:
  key: [reference]
  fields:
    reference: text
    vendor: text
    due: date
    lines:
      type: list
      fields: {description: text, amount: decimal}

steps:
  - id: enter
    api:
      target: payables
      path: /bills/
      json:
        vendor: "${item.vendor}"
        reference: "${item.reference}"
        due: "${item.due}"
        lines: "${item.lines}"
    require:
      - surface: books.payables_vendor
        where: {code: "${item.vendor}"}
        as: vendor
    effects:
      - insert: books.payables_vendorbill
        where: {vendor_id: "${vendor.id}", reference: "${item.reference}"}
        has: {total: "${sum(item.lines.map(l, l.amount))}", updated_by_id: "1"}
        any: [updated_at]
        as: bill
      - insert: books.payables_billline
        for_each: "${item.lines}"
        each: line
        where: {bill_id: "${bill.id}", description: "${line.description}"}
        has: {amount: "${line.amount}"}
      - insert: books.payables_instalment
        where: {bill_id: "${bill.id}"}
        has: {due: "${item.due}", amount: "${sum(item.lines.map(l, l.amount))}"}
      - insert: books.payables_approval
        where: {document_id: "${bill.id}"}
        has: {state: pending}
