countersign: 1
store: store.db
key: runner.key
trust: {sealers: author.pub, approvers: controller.pub}
targets: {bank: {url: "http://127.0.0.1:44839"}}
oracles: {paid: {csv: paid.csv, key: id, ignore: note}}
settle: {deadline: 50ms, quiet: 0s}
