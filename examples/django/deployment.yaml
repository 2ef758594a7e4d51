# The example puts the port of its own server in place of 8000.
countersign: 1
profile: standard
store: state/countersign.db
key: keys/runner.key
audit: every_write

trust:
  sealers: [keys/author.pub]
  approvers: [keys/controller.pub]

targets:
  payables:
    url: http://127.0.0.1:8000
    headers:
      Authorization: {env: PAYABLES_TOKEN, prefix: "Token "}

settle:
  deadline: 10s
  quiet: 200ms

oracles:
  books:
    postgres: {env: PAYABLES_DATABASE}
    feed: true
    # Users 2, 3 and 4 are the colleagues. A change is theirs if its transaction also
    # gave a vendor or a bill a new stamp of theirs, or recorded a deletion by them.
    foreign: >-
      transaction.exists(c, c.kind != 'delete' && (
        c.surface in ['payables_vendor', 'payables_vendorbill'] &&
          c.after.updated_by_id in ['2', '3', '4'] && c.after.updated_at != c.before.updated_at ||
        c.surface == 'payables_deletion' && c.after.deleted_by_id in ['2', '3', '4']))
    # A new IBAN stops the run, whoever enters it.
    protect: [payables_bankaccount.iban]
