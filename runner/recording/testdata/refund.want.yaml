countersign: 1
name: task

params: {user: text}

items:
  key: [order] # a guess; no two items, in this run or a later one, may share a key
  fields: {order: text, amount: decimal}

steps:
  - id: refund
    # Proposed from one example. Check require and effects, then delete the next line.
    proposed: true
    # Note: no oracle watched the demonstration; write require and effects by hand, or record again with --deployment.
    require: []
    effects: []
    gui:
      target: app
      sign_in:
        if:
          role: textbox
          name: Password
        do:
          - set_text:
              role: textbox
              name: User
            text: "${params.user}"
          - set_text:
              role: textbox
              name: Password
            secret: password
          - click:
              role: button
              name: Show
          - in:
              role: textbox
              name: Password
            keys: [Enter]
      do:
        - open: /orders
        - click:
            role: button
            name: Refresh
        - click:
            role: link
            name: Open
            row: ["${item.order}"]
        - check: {shows: ["${item.order}"]}
        - set_checked:
            role: checkbox
            name: Notify
          text: "true"
        - set_text:
            role: textbox
            name: Amount
          text: "${item.amount}"
        - click:
            role: button
            name: Refund
          commit: true
      ack: {role: status, contains: "was booked for ${item.order}"}
