# `make run` serves this file. It needs nothing outside this machine.

routes:
  # Passes on paid orders over 100, reshaped and with the customer's phone number masked.
  demo:
    source:
      # The sender puts this in X-Webhook-Secret. Keep a real one out of the file: { env: NAME }.
      secrets: [demo-secret-for-this-machine-only]
    branches:
      - name: big-orders
        when:
          - { path: type, op: equals, value: order.paid }
          - { path: order.total, op: greater_than, value: 100 }
        transform:
          base: none
          map:
            order_id: order.id
            contact: order.customer
          static:
            text: "{{order.customer.name}} paid {{order.total}} {{order.currency}}"
          redact:
            order.customer.phone: mask
        to:
          - route: inbox # or a URL, such as https://example.com/hooks

  # Stands in for your own service: a route without branches stores its events and sends none.
  inbox: {}
