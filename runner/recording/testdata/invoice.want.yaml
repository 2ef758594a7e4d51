countersign: 1
name: task

items:
  key: [number] # a guess; no two items, in this run or a later one, may share a key
  fields: {number: text}

steps:
  - id: create
    # Proposed from one example. Check require and effects, then delete the next line.
    proposed: true
    # Note: no oracle watched the demonstration; write require and effects by hand, or record again with --deployment.
    require: []
    effects: []
    gui:
      target: app
      do:
        - open: /
        - check: {role: heading, name: New invoice}
        - set_text:
            role: textbox
            name: Number
          text: "${item.number}"
        - click:
            role: button
            name: Create
          commit: true
  - id: approve
    # Proposed from one example. Check require and effects, then delete the next line.
    proposed: true
    # Note: no oracle watched the demonstration; write require and effects by hand, or record again with --deployment.
    require: []
    effects: []
    gui:
      target: app
      do:
        - check: {role: row, row: ["${item.number}"]}
        - click:
            role: button
            name: Approve
            row: ["${item.number}"]
        - click: {role: button, name: OK}
          commit: true
