countersign: 1
name: vouchers

items:
  key: code
  fields: {code: text, amount: decimal}

steps:
  - id: issue
    require: {surface: shop.issued, where: {code: "${item.code}"}, count: 0}
    api:
      target: shop
      custom: {code: "${item.code}", amount: "${item.amount}"}
    effects:
      - insert: shop.issued
        where: {code: "${item.code}"}
        has: {amount: "${item.amount}"}
