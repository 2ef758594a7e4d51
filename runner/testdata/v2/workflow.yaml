countersign: 1
name: payments
params: {period: text}
items: {key: [id, params.period], fields: {id: text, amount: decimal}}
steps:
  - id: pay
    require: {surface: paid, where: {id: "${item.id}"}, count: 0}
    api: {target: bank, path: "/pay/${item.id}/${item.amount}"}
    effects: {insert: paid, where: {id: "${item.id}"}, has: {amount: "${item.amount}"}}
