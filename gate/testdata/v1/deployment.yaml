countersign: 1
profile: standard
store: state/countersign.db
key: runner.key

trust:
  sealers: [author.pub]
  approvers: [controller.pub]

targets:
  books:
    url: http://127.0.0.1:8080
    headers:
      Authorization: {env: BOOKS_TOKEN}

oracles:
  books:
    sqlite: books.db
    ignore: [sessions, "*.updated_at"]
    foreign: after.edited_by != before.edited_by && after.edited_by != "robot"

policy:
  - name: note-cap
    item: item.amount <= 500
  - name: run-cap
    run: run.totals.amount <= 900.00 && run.count <= 3
