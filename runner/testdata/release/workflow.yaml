# The release must be able to seal this, so it may use nothing newer.
countersign: 1
name: NAME
on_halt: ON_HALT
params: {period: text}
items: {key: ref, fields: {ref: text, amount: decimal}}
steps:
  - id: book
    require: {surface: db.accounts, where: {number: "001"}, has: {owner: Ada}}
    api: {target: bank, path: /book, json: {ref: "${item.ref}", amount: "${item.amount}", period: "${params.period}"}}
    effects:
      insert: db.transfers
      where: {ref: "${item.ref}"}
      has: {amount: "${item.amount}", period: "${params.period}", state: booked}
      as: transfer
    compensate:
      require: {surface: db.transfers, where: {id: "${transfer.id}"}}
      api: {target: bank, path: /void, json: {ref: "${item.ref}"}}
      effects: {delete: db.transfers, where: {id: "${transfer.id}"}}
  - id: pay
    require: {surface: db.transfers, where: {id: "${transfer.id}"}, has: {state: booked}}
    api: {target: bank, path: /pay, json: {ref: "${item.ref}"}}
    effects: {update: db.transfers, where: {id: "${transfer.id}"}, has: {state: paid}}
after:
  - id: close
    require: {surface: db.batches, where: {run: "${run.id}"}, count: 0}
    api: {target: bank, path: /close, json: {run: "${run.id}", amount: "${string(size(items))}"}}
    effects: {insert: db.batches, where: {run: "${run.id}"}, has: {items: "${size(items)}"}}
