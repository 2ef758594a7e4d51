# The example puts the ports of its own servers in place of 8000 and 2525.
countersign: 1
profile: standard
store: state/countersign.db
key: keys/runner.key

trust:
  sealers: [keys/author.pub]
  approvers: [keys/controller.pub]

targets:
  tryton:
    url: http://127.0.0.1:8000/erp
    timeout: 2m
    basic: {user: countersign, password: {env: TRYTON_PASSWORD}}
  postfix:
    smtp: 127.0.0.1:2525

oracles:
  erp:
    postgres: {env: TRYTON_DATABASE}
    # Everyone who posts moves the invoice counter, and Tryton stamps it as root.
    ignore: [ir_sequence_strict.number_next_internal, ir_sequence_strict.write_date, ir_sequence_strict.write_uid]
    # User 3 is the clerk. An update is theirs only if its stamp is new: a trigger
    # leaves the last editor's stamp in place.
    foreign: >-
      kind == 'insert' && after.create_uid == '3' ||
      kind == 'update' && after.write_uid == '3' && after.write_date != before.write_date
  mail:
    maildir: mail

settle:
  deadline: 10s
  quiet: 500ms
