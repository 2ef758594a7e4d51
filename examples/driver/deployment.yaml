countersign: 1
store: store.db
key: runner.key
trust: {sealers: author.pub, approvers: controller.pub}

targets:
  shop:
    timeout: 10s
    custom:
      kind: vouchers
      settings: {address: "127.0.0.1:7000", token: {env: VOUCHERS_TOKEN}}

oracles:
  shop:
    custom:
      kind: vouchers
      settings: {address: "127.0.0.1:7000", token: {env: VOUCHERS_TOKEN}}

settle: {deadline: 500ms, quiet: 50ms}
