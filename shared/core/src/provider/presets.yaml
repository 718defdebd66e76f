# Where a provider's delivery id is not documented as unique, `_body` is part of it, so that only identical bodies merge.

generic:
  signature: { header: [x-webhook-secret, x-nt-secret], algorithm: token }
  event_type: type | event
  checked: Hookweir's own
basic:
  signature: { header: authorization, prefix: "Basic ", algorithm: token, encoding: base64 }
  event_type: type | event
  checked: Hookweir's own
bearer:
  signature: { header: authorization, prefix: "Bearer ", algorithm: token }
  event_type: type | event
  checked: Hookweir's own

adyen:
  signature:
    - each: notificationItems.*.NotificationRequestItem
      field: additionalData.hmacSignature
      content: "{field.pspReference}:{field.originalReference}:{field.merchantAccountCode}:{field.merchantReference}:\
        {field.amount.value}:{field.amount.currency}:{field.eventCode}:{field.success}"
      encoding: base64
      key: hex
    - { header: hmacsignature, encoding: base64, key: hex }
  delivery_id: [notificationItems.*.NotificationRequestItem.pspReference, _body]
  event_type: notificationItems.0.NotificationRequestItem.eventCode | type
  batch: notificationItems
  item_id: [NotificationRequestItem.pspReference | pspReference, _body]
  item_type: NotificationRequestItem.eventCode | eventCode
  retries: always
  checked: SDK vectors (standard); SDK source (platform)
bitbucket:
  signature: { header: x-hub-signature, prefix: sha256= }
  delivery_id: [_request.headers.x-request-uuid, _body]
  event_type: _request.headers.x-event-key
  forward: [x-event-key, x-request-uuid, x-hook-uuid]
  retries: always
  checked: third-party sources only
clerk: &svix
  signature:
    - &svix_scheme
      header: svix-signature
      separator: " "
      prefix: "v1,"
      content: "{header.svix-id}.{timestamp}.{body}"
      encoding: base64
      key: whsec
      timestamp: { header: svix-timestamp, window: 5m }
    - &standard_scheme
      <<: *svix_scheme
      header: webhook-signature
      content: "{header.webhook-id}.{timestamp}.{body}"
      timestamp: { header: webhook-timestamp, window: 5m }
  delivery_id: _request.headers.svix-id | _request.headers.webhook-id
  event_type: type
  forward: svix-id
  retries: always
  checked: SDK vectors
discord:
  signature:
    header: x-signature-ed25519
    content: "{timestamp}{body}"
    algorithm: ed25519
    key: hex
    timestamp: { header: x-signature-timestamp }
  handshake: discord
  patience: 2500ms
  delivery_id: id
  event_type: event.type | type
  reply: no_content
  max_body: 1MB
  checked: SDK vectors
docusign:
  signature:
    header: [x-docusign-signature-1, x-docusign-signature-2, x-docusign-signature-3, x-docusign-signature-4, x-docusign-signature-5]
    encoding: base64
  event_type: event
  checked: the provider's blog
dropbox:
  signature: { header: x-dropbox-signature }
  handshake: dropbox
  retries: always
  checked: the provider's sample code
github:
  signature: { header: x-hub-signature-256, prefix: sha256= }
  delivery_id: _request.headers.x-github-delivery
  event_type: [_request.headers.x-github-event, action]
  forward: [x-github-event, x-github-delivery, x-github-hook-id]
  retries: never
  checked: SDK vectors
gitlab:
  signature: [{ header: x-gitlab-token, algorithm: token }, *standard_scheme]
  # Not X-Gitlab-Event-UUID: webhooks that set each other off share it.
  delivery_id: _request.headers.idempotency-key | _request.headers.webhook-id
  event_type: object_kind | _request.headers.x-gitlab-event
  forward: [x-gitlab-event, x-gitlab-event-uuid, x-gitlab-instance]
  retries: never
  checked: the provider's documents
gocardless:
  signature: { header: webhook-signature }
  delivery_id: events.*.id
  event_type: [events.0.resource_type, events.0.action]
  batch: events
  item_id: id
  item_type: [resource_type, action]
  checked: SDK vectors
hubspot:
  signature:
    header: x-hubspot-signature-v3
    content: "{method}{url}{body}{timestamp}"
    encoding: base64
    timestamp: { header: x-hubspot-request-timestamp, format: milliseconds, window: 5m, past_only: true }
  # eventId alone can repeat, and the body changes with attemptNumber.
  delivery_id: ["*.eventId", "*.subscriptionId", "*.portalId", "*.objectId", "*.occurredAt"]
  event_type: 0.subscriptionType
  batch: _body
  item_id: [eventId, subscriptionId, portalId, objectId, occurredAt]
  item_type: subscriptionType
  retries: always
  checked: SDK vectors
intercom:
  signature: { header: x-hub-signature, prefix: sha1=, algorithm: hmac-sha1 }
  handshake: head
  delivery_id: id
  event_type: topic
  retries: always
  checked: an old edition of the provider's documents
lemon_squeezy:
  signature: { header: x-signature }
  event_type: meta.event_name | _request.headers.x-event-name
  forward: x-event-name
  retries: always
  checked: SDK source and documents
line:
  signature: { header: x-line-signature, encoding: base64 }
  handshake: empty_batch
  delivery_id: events.*.webhookEventId
  event_type: events.0.type
  batch: events
  item_id: webhookEventId
  item_type: type
  retries: never
  max_body: 1MB
  checked: SDK vectors
linear:
  signature:
    header: linear-signature
    timestamp: { field: webhookTimestamp, format: milliseconds, window: 1m }
  delivery_id: _request.headers.linear-delivery
  event_type: [type, action]
  forward: [linear-event, linear-delivery]
  retries: always
  checked: SDK vectors
mailgun:
  signature:
    - field: signature.signature
      content: "{timestamp}{field.signature.token}"
      timestamp: { field: signature.timestamp, window: 15m }
    - field: signature
      content: "{timestamp}{field.token}"
      timestamp: { field: timestamp, window: 15m }
  # An event's id is unique only within a day.
  delivery_id: [event-data.id, event-data]
  event_type: event-data.event | event
  retries: always
  checked: SDK vectors
meta: &meta
  signature: { header: x-hub-signature-256, prefix: sha256= }
  handshake: meta
  event_type: [object, entry.0.changes.0.field]
  batch: entry
  item_type: changes.0.field
  retries: always
  checked: vectors from the signer in an old SDK
microsoft_graph:
  signature: { each: value.*, field: clientState, algorithm: token }
  handshake: microsoft_graph
  delivery_id: [value.*.id, _body]
  event_type: value.0.changeType | value.0.lifecycleEvent
  batch: value
  item_id: [id, _body]
  item_type: changeType | lifecycleEvent
  retries: always
  checked: the provider's documents of 2023
mux:
  signature: &stripe_scheme
    header: mux-signature
    separator: ","
    prefix: v1=
    content: "{timestamp}.{body}"
    timestamp: { prefix: t=, window: 5m, past_only: true }
  delivery_id: id
  event_type: type
  retries: always
  checked: SDK vectors
notion:
  signature: { header: x-notion-signature, prefix: sha256= }
  delivery_id: id
  event_type: type
  checked: SDK vectors
okta:
  signature: { header: authorization, algorithm: token }
  handshake: okta
  delivery_id: data.events.*.uuid
  event_type: data.events.0.eventType
  batch: data.events
  item_id: uuid
  item_type: eventType
  retries: server_errors
  checked: the provider's documents of 2019
openai: &standard
  signature: *standard_scheme
  delivery_id: _request.headers.webhook-id
  event_type: type
  checked: SDK vectors
paddle:
  signature:
    header: paddle-signature
    separator: ";"
    prefix: h1=
    content: "{timestamp}:{body}"
    timestamp: { prefix: ts=, window: 5s }
  delivery_id: event_id
  event_type: event_type
  retries: always
  checked: SDK vectors
pagerduty:
  signature: { header: x-pagerduty-signature, separator: ",", prefix: v1= }
  delivery_id: [_request.headers.x-webhook-id, _body]
  event_type: event.event_type
  forward: x-webhook-id
  retries: always
  checked: SDK source and documents
razorpay:
  signature: { header: x-razorpay-signature }
  delivery_id: _request.headers.x-razorpay-event-id
  event_type: event
  forward: x-razorpay-event-id
  retries: always
  checked: SDK vectors
resend: *svix
sendgrid:
  signature:
    header: x-twilio-email-event-webhook-signature
    content: "{timestamp}{body}"
    algorithm: ecdsa-p256
    encoding: base64
    key: base64
    timestamp: { header: x-twilio-email-event-webhook-timestamp }
  delivery_id: ["*.sg_event_id", _body]
  event_type: 0.event
  batch: _body
  item_id: [sg_event_id, event]
  item_type: event
  retries: always
  checked: SDK vectors
sentry:
  signature: { header: [sentry-hook-signature, sentry-app-signature] }
  delivery_id: [_request.headers.request-id, _body]
  event_type: [_request.headers.sentry-hook-resource, action]
  forward: [sentry-hook-resource, request-id]
  checked: the provider's sample code and documents
shopify:
  signature: { header: [x-shopify-hmac-sha256, shopify-hmac-sha256], encoding: base64 }
  delivery_id: _request.headers.x-shopify-webhook-id | _request.headers.shopify-webhook-id
  event_type: _request.headers.x-shopify-topic | _request.headers.shopify-topic
  forward:
    [x-shopify-topic, x-shopify-webhook-id, x-shopify-event-id, x-shopify-shop-domain, x-shopify-api-version,
     x-shopify-triggered-at, shopify-topic, shopify-webhook-id, shopify-event-id, shopify-shop-domain, shopify-api-version]
  retries: always
  checked: SDK vectors
slack:
  signature:
    header: x-slack-signature
    prefix: v0=
    content: "v0:{timestamp}:{body}"
    timestamp: { header: x-slack-request-timestamp, window: 5m }
  handshake: slack
  patience: 2500ms
  delivery_id: event_id
  event_type: event.type | type | command
  reply: empty_for_forms
  retries: always
  max_body: 1MB
  checked: SDK vectors
square:
  signature: { header: x-square-hmacsha256-signature, content: "{url}{body}", encoding: base64 }
  delivery_id: event_id
  event_type: type
  retries: always
  checked: SDK vectors
standard_webhooks: *standard
stripe:
  signature: { <<: *stripe_scheme, header: stripe-signature }
  delivery_id: id
  event_type: type
  retries: always
  checked: SDK vectors
svix: *svix
telegram:
  signature: { header: x-telegram-bot-api-secret-token, algorithm: token }
  # Two bots on one route can have the same update_id.
  delivery_id: [update_id, _body]
  type_is_key: true
  retries: always
  max_body: 1MB
  checked: the provider's source
twilio:
  signature:
    - { header: x-twilio-signature, content: "{url}{form}", algorithm: hmac-sha1, encoding: base64 }
    - { header: x-twilio-signature, content: "{url}{form}", encoding: base64 }
  delivery_id: [_request.headers.i-twilio-idempotency-token, _body]
  event_type: MessageStatus | CallStatus | SmsStatus | EventType
  forward: i-twilio-idempotency-token
  reply: twiml
  retries: never
  checked: SDK vectors
twitch:
  signature:
    header: twitch-eventsub-message-signature
    prefix: sha256=
    content: "{header.twitch-eventsub-message-id}{timestamp}{body}"
    timestamp: { header: twitch-eventsub-message-timestamp, format: rfc3339, window: 10m }
  handshake: twitch
  delivery_id: _request.headers.twitch-eventsub-message-id
  event_type: _request.headers.twitch-eventsub-subscription-type
  forward: [twitch-eventsub-message-id, twitch-eventsub-message-type, twitch-eventsub-subscription-type]
  retries: always
  checked: the provider's source and documents
typeform:
  signature: { header: typeform-signature, prefix: sha256=, encoding: base64 }
  delivery_id: [event_id, _body]
  event_type: event_type
  retries: always
  checked: the provider's documents
vercel:
  signature: { header: x-vercel-signature, algorithm: hmac-sha1 }
  delivery_id: id
  event_type: type
  retries: always
  checked: the provider's sample code
webflow:
  signature:
    header: x-webflow-signature
    content: "{timestamp}:{body}"
    timestamp: { header: x-webflow-timestamp, format: milliseconds }
  event_type: triggerType
  checked: SDK vectors
whatsapp: *meta
woocommerce:
  # No delivery id: X-WC-Webhook-Delivery-ID is the same for different events of one second.
  signature: { header: x-wc-webhook-signature, encoding: base64, key: html }
  handshake: woocommerce
  event_type: _request.headers.x-wc-webhook-topic
  forward: [x-wc-webhook-topic, x-wc-webhook-resource, x-wc-webhook-event, x-wc-webhook-source, x-wc-webhook-id]
  retries: never
  checked: the provider's source
xero:
  signature: { header: x-xero-signature, encoding: base64 }
  handshake: empty_batch
  event_type: [events.0.eventCategory, events.0.eventType]
  batch: events
  item_type: [eventCategory, eventType]
  reply: empty
  retries: always
  checked: the provider's documents
zendesk:
  signature:
    header: x-zendesk-webhook-signature
    content: "{timestamp}{body}"
    encoding: base64
    timestamp: { header: x-zendesk-webhook-signature-timestamp, format: rfc3339 }
  delivery_id: [_request.headers.x-zendesk-webhook-invocation-id, _body]
  event_type: type
  forward: [x-zendesk-webhook-invocation-id, x-zendesk-webhook-id, x-zendesk-account-id]
  retries: server_errors
  checked: the provider's documents
zoom:
  signature:
    header: x-zm-signature
    prefix: v0=
    content: "v0:{timestamp}:{body}"
    timestamp: { header: x-zm-request-timestamp }
  handshake: zoom
  event_type: event
  retries: server_errors
  checked: SDK vectors
