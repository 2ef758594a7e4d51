countersign: 1
name: void-bookings

items:
  key: [id]
  fields: {id: text}

steps:
  - id: void
    require: {surface: db.bookings, where: {id: "${item.id}"}, has: {live: "yes"}, as: booking}
    api: {target: treasury, path: "/bookings/${item.id}/void", json: {write: void, ref: "${booking.ref}"}}
    effects: {update: db.bookings, where: {id: "${item.id}"}, has: {live: "no"}}
