// Made from the OpenAPI document by `npm run generate`. Do not edit.
// biome-ignore-all format: generated
// biome-ignore-all lint: generated
import type { KeyOptions, List, OrRaw } from '../shapes.js';

export interface Operations<Options, PublishOptions> {
  events: {
    /** Publish an event. */
    publish(fields: OrRaw<NewEvent>, options?: PublishOptions): Promise<Receipt>;
    /** List events. */
    list(fields?: EventsListInput, options?: Options): List<Event>;
    /** Publish several events, all or none. */
    publishBatch(fields: OrRaw<EventsPublishBatchInput>, options?: PublishOptions): Promise<EventsPublishBatchOutput>;
    /** Delete an event's payload, and cancel what has not been delivered. */
    delete(id: string, options?: Options): Promise<void>;
    /** Read an event and its deliveries. */
    get(id: string, options?: Options): Promise<EventsGetOutput>;
    /** List the event types that are described, or have been published. */
    types(fields?: EventsTypesInput, options?: Options): List<ListedEventType>;
  };
  eventTypes: {
    /** Read an event type's description. */
    get(type: string, options?: Options): Promise<EventType>;
    /** Describe an event type. */
    put(type: string, fields: EventTypesPutInput, options?: Options): Promise<EventType>;
    /** Remove an event type's description. */
    delete(type: string, options?: Options): Promise<void>;
    /** Describe the webhooks of an OpenAPI document, all or none. */
    import(fields?: EventTypesImportInput, options?: Options & KeyOptions): Promise<EventTypesImportOutput>;
    /** Read the described types as an OpenAPI document. */
    export(fields?: EventTypesExportInput, options?: Options): Promise<EventTypesExportOutput>;
    /** Find the events of a batch that the catalogue would refuse, and publish none. */
    check(fields: EventTypesCheckInput, options?: Options & KeyOptions): Promise<EventTypesCheckOutput>;
  };
  endpoints: {
    /** Register an endpoint. */
    create(fields?: EndpointsCreateInput, options?: Options & KeyOptions): Promise<EndpointsCreateOutput>;
    /** List endpoints. */
    list(fields?: EndpointsListInput, options?: Options): List<Endpoint>;
    /** Read an endpoint. */
    get(id: string, options?: Options): Promise<Endpoint>;
    /** Change an endpoint. */
    update(id: string, fields?: EndpointsUpdateInput, options?: Options): Promise<EndpointsUpdateOutput>;
    /** Delete an endpoint and cancel what is pending. */
    delete(id: string, options?: Options): Promise<void>;
    /** Send a test event to this endpoint alone. */
    test(id: string, fields?: EndpointsTestInput, options?: Options & KeyOptions): Promise<EndpointsTestOutput>;
    /** Read an endpoint's secret. */
    secret(id: string, options?: Options): Promise<EndpointsSecretOutput>;
    /** Replace the secret, with an overlap. */
    rotateSecret(id: string, fields?: EndpointsRotateSecretInput, options?: Options & KeyOptions): Promise<EndpointsRotateSecretOutput>;
    /** Make all pending deliveries due, and lift any hold. */
    retryNow(id: string, options?: Options & KeyOptions): Promise<Endpoint>;
    /** Lease a pull endpoint's next deliveries. */
    pull(id: string, fields?: EndpointsPullInput, options?: Options): Promise<EndpointsPullOutput>;
    /** Report what became of pulled deliveries. */
    ack(id: string, fields?: EndpointsAckInput, options?: Options): Promise<EndpointsAckOutput>;
    /** Replace a pull endpoint's token. */
    rotatePullToken(id: string, options?: Options & KeyOptions): Promise<EndpointsRotatePullTokenOutput>;
    /** List an endpoint's deliveries. */
    deliveries(id: string, fields?: EndpointsDeliveriesInput, options?: Options): List<Delivery>;
    /** Deliver the retained events that this endpoint matches and never had. */
    backfill(id: string, fields: EndpointsBackfillInput, options?: Options & KeyOptions): Promise<BulkOutcome>;
  };
  transform: {
    /** Run a transformation on an event, and send nothing. */
    try(fields: TransformTryInput, options?: Options & KeyOptions): Promise<TransformTryOutput>;
  };
  deliveries: {
    /** List deliveries. */
    list(fields?: DeliveriesListInput, options?: Options): List<Delivery>;
    /** Read a delivery, with its payload and attempts. */
    get(id: string, options?: Options): Promise<DeliveriesGetOutput>;
    /** List a delivery's attempts. */
    attempts(id: string, fields?: DeliveriesAttemptsInput, options?: Options): List<Attempt>;
    /** Send a delivered one again, or a pending one now. */
    resend(id: string, options?: Options & KeyOptions): Promise<Delivery>;
    /** Cancel a pending delivery. */
    cancel(id: string, options?: Options & KeyOptions): Promise<Delivery>;
  };
  dlq: {
    /** List dead letters. */
    list(fields?: DlqListInput, options?: Options): List<Delivery>;
    /** Replay dead letters. */
    replay(fields: DlqReplayInput, options?: Options & KeyOptions): Promise<BulkOutcome>;
    /** Discard dead letters. */
    discard(fields: DlqDiscardInput, options?: Options & KeyOptions): Promise<BulkOutcome>;
    /** Count dead letters by endpoint and reason. */
    groups(fields?: DlqGroupsInput, options?: Options): List<DeadLetterGroup>;
  };
  tasks: {
    /** Follow a replay, discard, backfill or erasure. */
    get(id: string, options?: Options): Promise<Task>;
  };
  keys: {
    /** Create an API key. */
    create(fields: KeysCreateInput, options?: Options & KeyOptions): Promise<KeysCreateOutput>;
    /** List API keys. */
    list(fields?: KeysListInput, options?: Options): List<ApiKey>;
    /** Revoke an API key and the portal links made with it. */
    delete(id: string, options?: Options): Promise<void>;
    /** Tell what the calling key or portal token may do. */
    me(options?: Options): Promise<KeysMeOutput>;
  };
  tenants: {
    /** List tenants, with their figures. */
    list(fields?: TenantsListInput, options?: Options): List<Tenant>;
    /** Read a tenant, with its figures. */
    get(tenant: string, options?: Options): Promise<Tenant>;
    /** Name a tenant, or give its endpoints a rate limit. */
    put(tenant: string, fields?: TenantsPutInput, options?: Options): Promise<Tenant>;
    /** Erase all of a tenant's data. */
    erase(tenant: string, options?: Options): Promise<TenantsEraseOutput>;
    /** Make a link to a tenant's portal. */
    portalLink(tenant: string, fields?: TenantsPortalLinkInput, options?: Options & KeyOptions): Promise<TenantsPortalLinkOutput>;
  };
  maintenance: {
    /** Remove finished events up to a time. */
    purge(fields: MaintenancePurgeInput, options?: Options & KeyOptions): Promise<MaintenancePurgeOutput>;
  };
  stats: {
    /** Read throughput, latency and backlog over time. */
    get(fields?: StatsGetInput, options?: Options): Promise<Stats>;
  };
  cluster: {
    /** List the nodes that are running. */
    nodes(fields?: ClusterNodesInput, options?: Options): List<ClusterNode>;
  };
  sources: {
    /** Follow the events of Soroban contracts. */
    create(fields: SourcesCreateInput, options?: Options & KeyOptions): Promise<Source>;
    /** List sources. */
    list(fields?: SourcesListInput, options?: Options): List<Source>;
    /** Read a source and its status. */
    get(id: string, options?: Options): Promise<Source>;
    /** Change, pause or resume a source. */
    update(id: string, fields?: SourcesUpdateInput, options?: Options): Promise<Source>;
    /** Delete a source with its dead letters. */
    delete(id: string, options?: Options): Promise<void>;
    /** Read ledgers again, and publish what was missed. */
    rescan(id: string, fields: SourcesRescanInput, options?: Options & KeyOptions): Promise<Source>;
    /** Stop a rescan. */
    cancelRescan(id: string, rescan: string, options?: Options): Promise<void>;
    /** Give up missed ledgers for good. */
    acceptGap(id: string, fields: SourcesAcceptGapInput, options?: Options & KeyOptions): Promise<Source>;
    /** Forget what the projection has had, after emptying its tables. */
    resetProjection(options?: Options & KeyOptions): Promise<void>;
    /** Start afresh after a network reset. */
    reset(id: string, fields?: SourcesResetInput, options?: Options & KeyOptions): Promise<Source>;
    /** List the chain events that could not be decoded or applied. */
    deadLetters(id: string, fields?: SourcesDeadLettersInput, options?: Options): List<SourceDeadLetter>;
    /** Try a source's dead letters again. */
    replay(id: string, fields?: SourcesReplayInput, options?: Options & KeyOptions): Promise<SourcesReplayOutput>;
    /** Give up on a source's dead letters. */
    discard(id: string, fields?: SourcesDiscardInput, options?: Options & KeyOptions): Promise<SourcesDiscardOutput>;
    /** Watch wallets. */
    addWallets(id: string, fields: SourcesAddWalletsInput, options?: Options & KeyOptions): Promise<SourcesAddWalletsOutput>;
    /** List a source's wallets, newest first. */
    wallets(id: string, fields?: SourcesWalletsInput, options?: Options): List<Wallet>;
    /** Stop watching a wallet. */
    removeWallet(id: string, address: string, options?: Options): Promise<void>;
  };
  assets: {
    /** Watch an asset. */
    create(fields: AssetsCreateInput, options?: Options & KeyOptions): Promise<Asset>;
    /** List watched assets. */
    list(fields?: AssetsListInput, options?: Options): List<Asset>;
    /** Stop watching an asset. */
    delete(id: string, options?: Options): Promise<void>;
  };
  alerts: {
    /** Create a price alert. */
    create(fields: AlertsCreateInput, options?: Options & KeyOptions): Promise<PriceAlert>;
    /** List price alerts. */
    list(fields?: AlertsListInput, options?: Options): List<PriceAlert>;
    /** Read a price alert. */
    get(id: string, options?: Options): Promise<PriceAlert>;
    /** Delete a price alert. */
    delete(id: string, options?: Options): Promise<void>;
  };
  prices: {
    /** List the prices of watched assets. */
    list(fields?: PricesListInput, options?: Options): List<Price>;
    /** List the price providers, and how each is doing. */
    providers(options?: Options): Promise<PricesProvidersOutput>;
    /** Read a price. */
    get(code: string, fields?: PricesGetInput, options?: Options): Promise<Price>;
    /** Read the history of a price. */
    history(code: string, fields?: PricesHistoryInput, options?: Options): Promise<PricesHistoryOutput>;
    /** Ask every provider now. */
    refresh(options?: Options & KeyOptions): Promise<PricesRefreshOutput>;
  };
}

export type Receipt = components['schemas']['Receipt'];
export type NewEvent = components['schemas']['NewEvent'];
export type Event = components['schemas']['Event'];
export type Delivery = components['schemas']['Delivery'];
export type FailureCode = components['schemas']['FailureCode'];
export type ListedEventType = components['schemas']['ListedEventType'];
export type EventType = components['schemas']['EventType'];
export type Endpoint = components['schemas']['Endpoint'];
export type PulledMessage = components['schemas']['PulledMessage'];
export type Attempt = components['schemas']['Attempt'];
export type BulkOutcome = components['schemas']['BulkOutcome'];
export type Task = components['schemas']['Task'];
export type ApiKey = components['schemas']['ApiKey'];
export type Tenant = components['schemas']['Tenant'];
export type Stats = components['schemas']['Stats'];
export type DeadLetterGroup = components['schemas']['DeadLetterGroup'];
export type ClusterNode = components['schemas']['ClusterNode'];
export type Source = components['schemas']['Source'];
export type SourceRpc = components['schemas']['SourceRpc'];
export type SourceNaming = components['schemas']['SourceNaming'];
export type Rescan = components['schemas']['Rescan'];
export type SourceDeadLetter = components['schemas']['SourceDeadLetter'];
export type NewWallet = components['schemas']['NewWallet'];
export type Wallet = components['schemas']['Wallet'];
export type Asset = components['schemas']['Asset'];
export type PriceAlert = components['schemas']['PriceAlert'];
export type Price = components['schemas']['Price'];
export type PriceProvider = components['schemas']['PriceProvider'];
export type Health = components['schemas']['Health'];
export type Webhook = components['schemas']['Webhook'];
export type ErrorBody = components['schemas']['ErrorBody'];
export type EventsListInput = components['schemas']['EventsListInput'];
export type EventsPublishBatchInput = components['schemas']['EventsPublishBatchInput'];
export type EventsPublishBatchOutput = components['schemas']['EventsPublishBatchOutput'];
export type EventsGetOutput = components['schemas']['EventsGetOutput'];
export type EventsTypesInput = components['schemas']['EventsTypesInput'];
export type EventTypesPutInput = components['schemas']['EventTypesPutInput'];
export type EventTypesImportInput = components['schemas']['EventTypesImportInput'];
export type EventTypesImportOutput = components['schemas']['EventTypesImportOutput'];
export type EventTypesExportInput = components['schemas']['EventTypesExportInput'];
export type EventTypesExportOutput = components['schemas']['EventTypesExportOutput'];
export type EventTypesCheckInput = components['schemas']['EventTypesCheckInput'];
export type EventTypesCheckOutput = components['schemas']['EventTypesCheckOutput'];
export type EndpointsCreateInput = components['schemas']['EndpointsCreateInput'];
export type EndpointsCreateOutput = components['schemas']['EndpointsCreateOutput'];
export type EndpointsListInput = components['schemas']['EndpointsListInput'];
export type EndpointsUpdateInput = components['schemas']['EndpointsUpdateInput'];
export type EndpointsUpdateOutput = components['schemas']['EndpointsUpdateOutput'];
export type EndpointsTestInput = components['schemas']['EndpointsTestInput'];
export type EndpointsTestOutput = components['schemas']['EndpointsTestOutput'];
export type EndpointsSecretOutput = components['schemas']['EndpointsSecretOutput'];
export type EndpointsRotateSecretInput = components['schemas']['EndpointsRotateSecretInput'];
export type EndpointsRotateSecretOutput = components['schemas']['EndpointsRotateSecretOutput'];
export type EndpointsPullInput = components['schemas']['EndpointsPullInput'];
export type EndpointsPullOutput = components['schemas']['EndpointsPullOutput'];
export type EndpointsAckInput = components['schemas']['EndpointsAckInput'];
export type EndpointsAckOutput = components['schemas']['EndpointsAckOutput'];
export type EndpointsRotatePullTokenOutput = components['schemas']['EndpointsRotatePullTokenOutput'];
export type EndpointsDeliveriesInput = components['schemas']['EndpointsDeliveriesInput'];
export type EndpointsBackfillInput = components['schemas']['EndpointsBackfillInput'];
export type TransformTryInput = components['schemas']['TransformTryInput'];
export type TransformTryOutput = components['schemas']['TransformTryOutput'];
export type DeliveriesListInput = components['schemas']['DeliveriesListInput'];
export type DeliveriesGetOutput = components['schemas']['DeliveriesGetOutput'];
export type DeliveriesAttemptsInput = components['schemas']['DeliveriesAttemptsInput'];
export type DlqListInput = components['schemas']['DlqListInput'];
export type DlqReplayInput = components['schemas']['DlqReplayInput'];
export type DlqDiscardInput = components['schemas']['DlqDiscardInput'];
export type DlqGroupsInput = components['schemas']['DlqGroupsInput'];
export type KeysCreateInput = components['schemas']['KeysCreateInput'];
export type KeysCreateOutput = components['schemas']['KeysCreateOutput'];
export type KeysListInput = components['schemas']['KeysListInput'];
export type KeysMeOutput = components['schemas']['KeysMeOutput'];
export type TenantsListInput = components['schemas']['TenantsListInput'];
export type TenantsPutInput = components['schemas']['TenantsPutInput'];
export type TenantsEraseOutput = components['schemas']['TenantsEraseOutput'];
export type TenantsPortalLinkInput = components['schemas']['TenantsPortalLinkInput'];
export type TenantsPortalLinkOutput = components['schemas']['TenantsPortalLinkOutput'];
export type MaintenancePurgeInput = components['schemas']['MaintenancePurgeInput'];
export type MaintenancePurgeOutput = components['schemas']['MaintenancePurgeOutput'];
export type StatsGetInput = components['schemas']['StatsGetInput'];
export type ClusterNodesInput = components['schemas']['ClusterNodesInput'];
export type SourcesCreateInput = components['schemas']['SourcesCreateInput'];
export type SourcesListInput = components['schemas']['SourcesListInput'];
export type SourcesUpdateInput = components['schemas']['SourcesUpdateInput'];
export type SourcesRescanInput = components['schemas']['SourcesRescanInput'];
export type SourcesAcceptGapInput = components['schemas']['SourcesAcceptGapInput'];
export type SourcesResetInput = components['schemas']['SourcesResetInput'];
export type SourcesDeadLettersInput = components['schemas']['SourcesDeadLettersInput'];
export type SourcesReplayInput = components['schemas']['SourcesReplayInput'];
export type SourcesReplayOutput = components['schemas']['SourcesReplayOutput'];
export type SourcesDiscardInput = components['schemas']['SourcesDiscardInput'];
export type SourcesDiscardOutput = components['schemas']['SourcesDiscardOutput'];
export type SourcesAddWalletsInput = components['schemas']['SourcesAddWalletsInput'];
export type SourcesAddWalletsOutput = components['schemas']['SourcesAddWalletsOutput'];
export type SourcesWalletsInput = components['schemas']['SourcesWalletsInput'];
export type AssetsCreateInput = components['schemas']['AssetsCreateInput'];
export type AssetsListInput = components['schemas']['AssetsListInput'];
export type AlertsCreateInput = components['schemas']['AlertsCreateInput'];
export type AlertsListInput = components['schemas']['AlertsListInput'];
export type PricesListInput = components['schemas']['PricesListInput'];
export type PricesProvidersOutput = components['schemas']['PricesProvidersOutput'];
export type PricesGetInput = components['schemas']['PricesGetInput'];
export type PricesHistoryInput = components['schemas']['PricesHistoryInput'];
export type PricesHistoryOutput = components['schemas']['PricesHistoryOutput'];
export type PricesRefreshOutput = components['schemas']['PricesRefreshOutput'];

export interface components {
    schemas: {
        Receipt: {
            id: string;
            deliveries: number;
            duplicate: boolean;
        };
        NewEvent: {
            type: string;
            /** @description Any JSON value. Its bytes are kept exactly as they were published. */
            data: unknown;
            /** @description `default` unless given. */
            tenant?: string;
            /** @description The same key and content again gives the first id. */
            idempotency_key?: string | null;
            ordering_key?: string | null;
            /** @description An endpoint with channels needs one of these. */
            channels?: string[] | null;
        };
        Event: {
            id: string;
            type: string;
            tenant: string;
            idempotency_key: string | null;
            ordering_key: string | null;
            channels: string[] | null;
            /**
             * Format: date-time
             * @description As in the body that is sent.
             */
            timestamp: string;
            /** Format: date-time */
            created_at: string;
            /** @description Once it has been deleted, `data` is null. */
            deleted_at: string | null;
            /** @description Any JSON value. Its bytes are kept exactly as they were published. */
            data: unknown;
        };
        Delivery: {
            id: string;
            event_id: string;
            event_type: string;
            endpoint_id: string;
            tenant: string;
            status: "pending" | "delivered" | "dead_letter" | "cancelled";
            /** @description All attempts, also those before a replay. Failed probes are not counted. */
            attempt_count: number;
            /** @description When it is due. A pause, hold, open circuit or ordering key can delay it. */
            next_attempt_at: string | null;
            last_response_code: number | null;
            /** @description Why its last attempt failed. */
            last_error: string | null;
            /** @description The same as a stable code. Later releases add codes. */
            last_error_code: FailureCode | null;
            /** @description What its message names: `status`, `timeout_ms`, `host`, `detail`, and the system’s code as `cause`. */
            last_error_values: Record<string, string | number> | null;
            /** @description Why it is a dead letter. */
            reason: ("attempts_exhausted" | "gave_up_on_status" | "endpoint_disabled" | "transform_failed" | "message_refused") | null;
            /**
             * Format: date-time
             * @description When its event was published.
             */
            created_at: string;
            ended_at: string | null;
        };
        FailureCode: "http_status" | "redirect" | "answer_timeout" | "connect_timeout" | "dns_not_found" | "dns_no_address" | "dns_failed" | "blocked_address" | "blocked_name" | "blocked_plain_http" | "host_not_found" | "host_unreachable" | "connection_refused" | "connection_reset" | "connection_closed" | "connection_closed_early" | "connection_timed_out" | "connection_failed" | "tls_expired" | "tls_not_yet_valid" | "tls_wrong_host" | "tls_untrusted" | "tls_incomplete_chain" | "tls_not_spoken" | "tls_client_certificate" | "tls_certificate_refused" | "tls_hung_up" | "tls_other_authority" | "tls_failed" | "proxy_refused" | "proxy_failed" | "token_unreachable" | "token_refused" | "token_status" | "token_missing" | "transform_threw" | "transform_too_slow" | "transform_out_of_memory" | "transform_too_deep" | "transform_no_handler" | "transform_no_result" | "transform_no_payload" | "transform_too_large" | "transform_bad_method" | "transform_bad_url" | "transform_masked_url" | "transform_bad_header" | "transform_cancelled" | "invalid_answer" | "invalid_request" | "consumer_failed" | "not_acknowledged" | "not_pulled" | "credentials_refused" | "queue_refused" | "queue_throttled" | "queue_unconfirmed" | "message_too_large" | "message_unfit" | "blocked_plain_broker" | "broker_hung_up" | "broker_nonsense" | "broker_blocked" | "broker_unrouted" | "broker_nacked" | "broker_no_room" | "out_of_files" | "out_of_memory" | "out_of_ports" | "aborted" | "request_failed";
        /** @description A type that nobody has described has only `type`. */
        ListedEventType: {
            type: string;
            description?: string;
            /** @description Whether an event that breaks the schema is refused. */
            validate?: boolean;
            /** @description A notice for readers. It changes nothing else. */
            deprecated?: boolean;
            /** @description With strict event types, it can no longer be published or subscribed to. */
            archived?: boolean;
            /** @description Surehook publishes it, and describes it. */
            built_in?: boolean;
            has_schema?: boolean;
            example_count?: number;
            created_at?: string | null;
            updated_at?: string | null;
            /** @description JSON Schema, for `data`. It may refer only to its own parts. */
            schema?: unknown;
            /** @description Each is a value of `data`. */
            examples?: unknown[];
        };
        EventType: {
            type: string;
            description: string;
            /** @description Whether an event that breaks the schema is refused. */
            validate: boolean;
            /** @description A notice for readers. It changes nothing else. */
            deprecated: boolean;
            /** @description With strict event types, it can no longer be published or subscribed to. */
            archived: boolean;
            /** @description Surehook publishes it, and describes it. */
            built_in: boolean;
            has_schema: boolean;
            example_count: number;
            created_at: string | null;
            updated_at: string | null;
            /** @description JSON Schema, for `data`. It may refer only to its own parts. */
            schema: unknown;
            /** @description Each is a value of `data`. */
            examples: unknown[];
        };
        Endpoint: {
            id: string;
            /** @description Without credentials. Masked for Slack and Discord. With a `destination`, its address. */
            url: string;
            tenant: string;
            uid: string | null;
            metadata: Record<string, string>;
            status: "active" | "paused" | "disabled";
            /** @description In place of `url`. Its type cannot be changed. */
            destination: ({
                type: "pull";
                /** @description The endpoint deletes itself once nobody has pulled for so long. */
                delete_after_idle_seconds?: number;
            } | {
                type: "sqs";
                queue_url: string;
                region: string;
                access_key_id: string;
                secret_access_key: string;
            } | {
                type: "kinesis";
                stream: string;
                region: string;
                access_key_id: string;
                secret_access_key: string;
                /** @description In place of the service's usual address. */
                endpoint?: string;
                /** @description A record has no attributes. With this it is `{headers, body}`, as a pulled message is, and can be verified. */
                envelope?: boolean;
            } | {
                type: "s3";
                bucket: string;
                /** @description What each object's name starts with. */
                prefix?: string;
                region: string;
                access_key_id: string;
                secret_access_key: string;
                /** @description In place of the service's usual address. */
                endpoint?: string;
            } | {
                type: "pubsub";
                project: string;
                topic: string;
                /** @description A service account's JSON key file, or its text. */
                service_account: string | Record<string, string>;
                /** @description In place of the service's usual address. */
                endpoint?: string;
            } | {
                type: "servicebus";
                connection_string: string;
                entity: string;
            } | {
                type: "rabbitmq";
                /** @description `amqps://user:password@host:5671/vhost`. Shown masked. */
                url: string;
                /** @description It must exist. Without it, the routing key names a queue. */
                exchange?: string;
                /** @description A template with `{type}` or `{id}`. `{type}` unless given. */
                routing_key?: string;
            } | {
                type: "kafka";
                /** @description `host:port` of those that are asked for the rest. */
                brokers: string[];
                /** @description It must exist. */
                topic: string;
                sasl?: {
                    mechanism: "plain" | "scram-sha-256" | "scram-sha-512";
                    username: string;
                    /** @description Shown masked. */
                    password: string;
                };
                /** @description A private authority or a client certificate goes in the endpoint's own `tls`. */
                tls?: boolean;
            }) | null;
            description: string | null;
            event_types: string[];
            /** @description It gets only events that have one of them. */
            channels: string[] | null;
            /** @description Conditions on `data`, all of which must hold. */
            filter: {
                path: string;
                op: "eq" | "ne" | "gt" | "gte" | "lt" | "lte" | "in" | "prefix" | "exists";
                value?: (string | number | boolean | null) | (string | number | boolean | null)[];
            }[] | null;
            signing: {
                scheme: "standard";
                /** @description Also sends the three `webhook-*` headers under this prefix, such as `svix`. */
                header_prefix?: string;
            } | {
                scheme: "ed25519";
                /** @description Also sends the three `webhook-*` headers under this prefix, such as `svix`. */
                header_prefix?: string;
            } | {
                scheme: "hex";
                header: string;
                prefix?: string;
            } | {
                scheme: "hmac";
                header: string;
                /** @description `sha256` unless given. */
                algorithm?: "sha256" | "sha1" | "sha512";
                /** @description `hex` unless given. */
                encoding?: "hex" | "base64";
                /** @description What is signed: `{body}`, the default, and any of `{id}`, `{type}` and `{timestamp}`. */
                content?: string;
                /** @description The header's text: `{signature}`, the default, and any of `{id}`, `{type}` and `{timestamp}`. */
                value?: string;
            };
            /** @description Headers made for each request from `{id}`, `{type}` and `{timestamp}`. They are shown, so not for secrets. */
            event_headers: Record<string, string> | null;
            /** @description With `raw`, the body is the bytes of `data` alone. */
            format: "json" | "raw" | "slack" | "discord";
            transform: string | null;
            /** @description With `false`, the script is kept and not run. */
            transform_enabled: boolean;
            auth: {
                type: "oauth2";
                token_url: string;
                client_id: string;
                /** @description Shown masked. */
                client_secret: string;
                /** @description Separated by spaces. */
                scope?: string;
                /** @description For providers that ask which API the token is for. */
                audience?: string;
            } | null;
            tls: {
                /** @description The client certificate, with any intermediates. */
                cert?: string;
                /** @description Its private key. Shown masked. */
                key?: string;
                /** @description The authorities that this endpoint trusts, in place of the public ones. */
                ca?: string;
            } | null;
            batch: {
                max_events: number;
                /**
                 * @description How long the first may wait for more.
                 * @default 0
                 */
                max_wait_ms: number;
            } | null;
            retry: {
                max_attempts: number;
                base_ms: number;
                factor: number;
                max_delay_ms: number;
                /** @description Statuses that make a dead letter at once. */
                give_up_on: number[];
            };
            /** @description One deadline for the whole attempt. */
            timeout_ms: number;
            max_concurrency: number;
            /** @description Requests started in any span of one second. */
            rate_limit: number | null;
            /** @description One at a time for each `ordering_key`, in publish order. */
            ordered: boolean;
            circuit_breaker: boolean;
            /** @description With masked values. */
            headers: Record<string, string>;
            has_basic_auth: boolean;
            /** @description For `ed25519`. */
            public_key: string | null;
            /** @description Of `tls.cert`. */
            client_certificate: {
                subject: string;
                /** Format: date-time */
                expires_at: string;
            } | null;
            /** @description Until when the secret from before a rotation still signs. */
            previous_secret_until: string | null;
            /** @description Whether `rate_limit` is its tenant's. */
            rate_limit_inherited: boolean;
            /** @description What an admin key has imposed, and a portal token cannot undo. */
            locked: {
                /** @description It can only be this or stricter, and not deleted. */
                status: ("paused" | "disabled") | null;
                /** @description It can only be this or lower. */
                rate_limit: number | null;
            };
            /** @description `failing` from three failed attempts in a row until one succeeds. Else `healthy`, or `unknown` if none has. */
            health: "healthy" | "failing" | "unknown";
            failing_since: string | null;
            /** @description Up to a minute behind while deliveries keep succeeding. */
            last_success_at: string | null;
            /** @description Of a pull endpoint. Up to 10 s behind. */
            last_pull_at: string | null;
            /** @description Its pending deliveries, counted up to 1000. */
            backlog: number;
            circuit: "closed" | "open" | "half_open";
            circuit_opened_at: string | null;
            /** @description What the last probe met. */
            circuit_error: string | null;
            /** @description The same as a stable code. Later releases add codes. */
            circuit_error_code: FailureCode | null;
            /** @description What its message names: `status`, `timeout_ms`, `host`, `detail`, and the system’s code as `cause`. */
            circuit_error_values: Record<string, string | number> | null;
            next_probe_at: string | null;
            /** @description From a `Retry-After` on a 429 or 503. */
            held_until: string | null;
            disabled_at: string | null;
            /** @description `manual`, `gone` or `circuit_open`. */
            disabled_reason: string | null;
            /** Format: date-time */
            created_at: string;
            /** Format: date-time */
            updated_at: string;
        };
        PulledMessage: {
            /** @description For acknowledging it. Each lease has its own. */
            receipt: string;
            /** @description Those that a request would have, with the signature. */
            headers: Record<string, string>;
            body: string;
        };
        Attempt: Shared["AttemptResult"] & {
            /** @description From 1, through all replays. A probe has that of the attempt which is still to come. */
            number: number;
            /** @description A failed probe of an open circuit, which spent no attempt. The last 20 are kept. */
            probe: boolean;
        };
        BulkOutcome: {
            count: number;
            /** @description Null for one delivery, and for a dry run. */
            task_id: string | null;
            /**
             * Format: date-time
             * @description Only for a dry run. Give it to the real call.
             */
            as_of?: string;
        };
        Task: {
            id: string;
            /** @description Such as `replay`, `discard`, `backfill` or `erase`. */
            kind: string;
            done: number;
            /** @description As counted at the start. `done` ends below it if others got there first. */
            total: number | null;
            finished: boolean;
            /** @description It ended early, because a step kept failing. The log says why. What is done stays done. */
            failed: boolean;
        };
        ApiKey: {
            id: string;
            name: string;
            role: "admin" | "publish" | "read";
            tenant: string | null;
            /** @description The key's last four characters. */
            key_hint: string;
            /** Format: date-time */
            created_at: string;
        };
        Tenant: {
            tenant: string;
            name: string | null;
            /** @description Empty for a portal token. */
            metadata: Record<string, string>;
            /** @description The default of each of its endpoints. */
            rate_limit: number | null;
            endpoints: number;
            /** @description Those whose `health` is `failing`, unless they are disabled. */
            failing_endpoints: number;
            /** @description Pending deliveries. */
            backlog: number;
            dead_letters: number;
            last_event_at: string | null;
            /** @description How far the counts are behind. 0, except under heavy load. */
            lag_seconds: number;
        };
        Stats: {
            step_seconds: number;
            /** @description Oldest first, with no step left out. The last is still under way. */
            series: (Shared["Counts"] & {
                /** Format: date-time */
                at: string;
                /** @description At the end of the step. */
                backlog: number;
            })[];
            /** @description Over the series. */
            totals: Shared["Counts"];
            /** @description Pending deliveries now. */
            backlog: number;
            /** @description Dead letters now. */
            dead_letters: number;
            open_circuits: number;
            /** @description How far the counts are behind. 0, except under heavy load. */
            lag_seconds: number;
        };
        DeadLetterGroup: {
            endpoint_id: string;
            endpoint_url: string;
            endpoint_status: "active" | "paused" | "disabled" | "deleted";
            tenant: string;
            reason: "attempts_exhausted" | "gave_up_on_status" | "endpoint_disabled" | "transform_failed" | "message_refused";
            count: number;
            /** @description Of the latest attempt that made one of them. */
            last_error: string | null;
            /** @description The same as a stable code. Later releases add codes. */
            last_error_code: FailureCode | null;
            /** @description What its message names: `status`, `timeout_ms`, `host`, `detail`, and the system’s code as `cause`. */
            last_error_values: Record<string, string | number> | null;
        };
        ClusterNode: {
            id: string;
            /** @description `all`, `api` or `worker`. */
            role: string;
            host: string;
            draining: boolean;
            /** @description It has missed two heartbeats. Unless it comes back, it soon leaves the list. */
            is_silent: boolean;
            /** Format: date-time */
            started_at: string;
            /** @description The jobs that it leads. */
            leases: string[];
            /** @description How many endpoints it is sending for. */
            lanes: number;
            is_self: boolean;
        };
        Source: {
            id: string;
            name: string | null;
            tenant: string;
            /** @description Masked after its origin. */
            rpc_url: string;
            /** @description Their values are masked. */
            rpc_headers: Record<string, string>;
            rpc_fallbacks: {
                /** @description Masked after its origin. */
                url: string;
                /** @description Their values are masked. */
                headers: Record<string, string>;
            }[];
            /** @description The first RPC and its fallbacks: which was read last, and why not the others. */
            rpcs: SourceRpc[];
            /** @description The passphrase. */
            network: string;
            /** @description Empty for every token. */
            contract_ids: string[];
            wallets_only: boolean;
            /** @description How many it watches. */
            wallets: number;
            /** @description Patterns, one of which must begin the topics. */
            topics: (string | number | boolean)[][];
            tenant_topics: number[];
            type_topics: number[];
            naming: SourceNaming;
            poll_interval_ms: number;
            start_ledger: number;
            paused: boolean;
            /** @description Whether it runs only on nodes that have the projection. */
            projected: boolean;
            state: "catching_up" | "live" | "stalled" | "paused" | "needs_reset";
            /** @description Also while it is paused. */
            needs_reset: boolean;
            cursor: string | null;
            /** @description The last ledger that has been read to its end. */
            ledger: number;
            /** @description The highest ledger that the RPC has shown. */
            latest_ledger: number;
            /** @description In ledgers, when the RPC was last read. */
            lag: number;
            /** @description If not, the source is paused, failing or yet to read, and may be further behind. */
            lag_is_current: boolean;
            gaps: {
                from_ledger: number;
                /** @description Inclusive. */
                to_ledger: number;
            }[];
            last_error: string | null;
            /** @description Stable, and from the same list as a refusal's `reason`. */
            last_error_code: string | null;
            /** @description What a message for that code needs. */
            last_error_values: Record<string, string | number | string[]>;
            /** @description Those that run and the last few that have ended, newest first. */
            rescans: Rescan[];
            dead_letters: number;
            /** Format: date-time */
            created_at: string;
        };
        SourceRpc: {
            /** @description Masked after its origin. */
            url: string;
            in_use: boolean;
            last_error: string | null;
            /** @description Stable, and from the same list as a refusal's `reason`. */
            last_error_code: string | null;
            /** @description What a message for that code needs. */
            last_error_values: Record<string, string | number | string[]>;
        };
        /** @description While `last_error` is set, descriptions cannot be fetched, and events may go without `name` and `fields`. */
        SourceNaming: {
            /** @description How many of `contract_ids` describe their events in their Wasm. */
            described_contracts: number;
            last_error: string | null;
            /** @description Stable, and from the same list as a refusal's `reason`. */
            last_error_code: string | null;
            /** @description What a message for that code needs. */
            last_error_values: Record<string, string | number | string[]>;
            /** @description Where all of a contract's events share their first topic: better `type_topics`, and types they make. */
            suggestion: {
                type_topics: number[];
                contract_id: string;
                types: string[];
            } | null;
        };
        Rescan: {
            id: string;
            from_ledger: number;
            /** @description Inclusive. */
            to_ledger: number;
            /** @description The last ledger that has been read to its end. */
            ledger: number;
            reprocess: boolean;
            project: boolean;
            /** @description It is `running` until it has ended. */
            state: "running" | "done" | "failed" | "cancelled";
            /** @description What keeps one that is `running` from reading now. */
            waiting_for: ("reset" | "resume" | "worker" | "earlier_rescan" | "retry") | null;
            last_error: string | null;
            /** @description Stable, and from the same list as a refusal's `reason`. */
            last_error_code: string | null;
            /** @description What a message for that code needs. */
            last_error_values: Record<string, string | number | string[]>;
        };
        SourceDeadLetter: {
            id: string;
            /** @description The chain's id for the event. */
            event_id: string;
            contract_id: string;
            ledger: number;
            reason: "undecodable" | "too_large" | "projection_failed";
            error: string;
            /** @description Stable. Set where Surehook itself failed the projection's handler. */
            error_code: string | null;
            /** @description What a message for that code needs. */
            error_values: Record<string, string | number | string[]>;
            attempt_count: number;
            replaying: boolean;
            /** @description The event as the RPC gave it. */
            raw: Record<string, unknown>;
            /** Format: date-time */
            created_at: string;
        };
        NewWallet: {
            /** @description An account (`G…`), a muxed account (`M…`) or a contract (`C…`). */
            address: string;
            /** @description Gets its events. The address unless given. */
            tenant?: string | null;
        };
        Wallet: {
            address: string;
            tenant: string;
            /**
             * Format: date-time
             * @description When it got this tenant.
             */
            created_at: string;
        };
        Asset: {
            id: string;
            code: string;
            issuer: string | null;
            coingecko_id: string | null;
            coinmarketcap_id: number | null;
            /** Format: date-time */
            created_at: string;
        };
        PriceAlert: {
            id: string;
            tenant: string;
            asset_code: string;
            issuer: string | null;
            type: "above" | "below" | "change_pct";
            threshold: string;
            repeat: boolean;
            status: "armed" | "fired";
            /** @description Why it can neither fire nor be armed again for now. */
            blocked_by: ("not_watched" | "no_fresh_price") | null;
            /** @description What `change_pct` counts from. */
            base_price_usd: string | null;
            /** @description The last time. */
            fired_at: string | null;
            /** Format: date-time */
            created_at: string;
        };
        Price: {
            asset_code: string;
            issuer: string | null;
            /** @description A decimal. Unless `fresh`, it is the last price that stood, if any. */
            price_usd: string | null;
            status: "fresh" | "stale" | "disputed" | "unavailable";
            /** @description Whether it rests on one quote alone. */
            single_source: boolean;
            /** @description The time of the newest quote in `price_usd`. */
            updated_at: string | null;
            quotes: {
                source: string;
                price_usd: string | null;
                quoted_at: string | null;
                age_seconds: number | null;
                used: boolean;
                /** @description Why it was left out. */
                reason: ("no_quote" | "stale" | "outlier" | "disputed") | null;
                /** @description Why the provider's last turn brought no quote. */
                error: string | null;
                /** @description The same, as a stable code. */
                error_code: ("key_wrong" | "key_invalid" | "key_missing" | "key_needed" | "key_disabled" | "key_malformed" | "pro_key" | "demo_key" | "plan_inactive" | "plan_lapsed" | "plan_lacks_prices" | "daily_quota" | "monthly_quota" | "blocked" | "rate_limited" | "request_failed" | "timeout" | "unreachable" | "unreadable" | "no_prices" | "asset_unknown" | "thin_book" | "wide_spread" | "oracle_missing" | "oracle_base" | "oracle_failed" | "other") | null;
                /** @description The status or system error, such as `HTTP 503` or `ENOTFOUND`. */
                error_detail: string | null;
            }[];
        };
        PriceProvider: {
            source: string;
            /** @description How its last turn went. `unused` if it covers no watched asset. */
            status: "ok" | "failing" | "circuit_open" | "untried" | "unused";
            /** @description Why the provider's last turn brought no quote. */
            error: string | null;
            /** @description The same, as a stable code. */
            error_code: ("key_wrong" | "key_invalid" | "key_missing" | "key_needed" | "key_disabled" | "key_malformed" | "pro_key" | "demo_key" | "plan_inactive" | "plan_lapsed" | "plan_lacks_prices" | "daily_quota" | "monthly_quota" | "blocked" | "rate_limited" | "request_failed" | "timeout" | "unreachable" | "unreadable" | "no_prices" | "asset_unknown" | "thin_book" | "wide_spread" | "oracle_missing" | "oracle_base" | "oracle_failed" | "other") | null;
            /** @description The status or system error, such as `HTTP 503` or `ENOTFOUND`. */
            error_detail: string | null;
            asked_at: string | null;
            /** @description By the schedule. */
            next_ask_at: string | null;
        };
        Health: {
            status: "ok" | "degraded" | "unhealthy";
            /** @description `failing` if it answers, but this node's writes do not. */
            database: "ok" | "failing" | "down";
            redis: "ok" | "down" | "not_configured";
            jobs: {
                name: string;
                status: "ok" | "failing";
                /** @description Whether this node leads it. Null for a job that needs no leader. */
                leader: boolean | null;
            }[];
            price_source_circuits: {
                source: string;
                open: boolean;
                open_until: string | null;
                reason: string | null;
            }[];
            /** @description Why the status is not `ok`, one sentence each. */
            problems: string[];
            /** @description The same, each with a stable code and the values in its sentence. */
            problem_details: {
                code: "database_down" | "database_failing" | "cannot_store" | "redis_down" | "stopping" | "deliveries_failing" | "cannot_send" | "no_worker" | "worker_silent" | "deliveries_stuck" | "endpoints_unserved" | "job_failing" | "source_unreadable" | "source_stalled" | "source_needs_reset" | "provider_circuit_open" | "outbox_stuck";
                values: Record<string, string>;
                message: string;
            }[];
        };
        Webhook: {
            id: string;
            type: string;
            /** Format: date-time */
            timestamp: string;
            /** @description Any JSON value. Its bytes are kept exactly as they were published. */
            data: unknown;
        };
        ErrorBody: {
            error: {
                /** @description Such as `invalid_request`. */
                code: string;
                /** @description Stable, such as `at_most`. Later releases add more. */
                reason: string;
                /** @description What a message of your own needs, such as `{"max": 1000}`. */
                values?: Record<string, string | number | string[]>;
                message: string;
                /** @description Also in the node's log. */
                request_id: string;
                details?: {
                    field: string;
                    /** @description Stable, such as `at_most`. Later releases add more. */
                    code: string;
                    /** @description What a message of your own needs, such as `{"max": 1000}`. */
                    values?: Record<string, string | number | string[]>;
                    message: string;
                }[];
            };
        };
        EventsListInput: Shared["TenantPaging"] & Shared["TimeRange"] & {
            type?: string;
            idempotency_key?: string;
            channel?: string;
            /** @description With `false`, `data` is null. */
            include_data?: boolean;
        };
        EventsPublishBatchInput: {
            events: NewEvent[];
        };
        EventsPublishBatchOutput: {
            data: Receipt[];
        };
        EventsGetOutput: Event & {
            /** @description At most 1000. List deliveries by `event_id` for all. */
            deliveries: Delivery[];
        };
        EventsTypesInput: Shared["TenantPaging"] & {
            /** @description A part of the type or its description. */
            search?: string;
            described?: boolean;
            archived?: boolean;
            /** @description With `false`, `schema` and `examples` are left out. With them, a page ends at 512 KiB. */
            include_schema?: boolean;
        };
        EventTypesPutInput: {
            description: string;
            /** @description JSON Schema, for `data`. It may refer only to its own parts. */
            schema?: unknown;
            examples?: unknown[] | null;
            validate?: boolean | null;
            deprecated?: boolean | null;
            archived?: boolean | null;
        };
        EventTypesImportInput: {
            /** @description Sets `validate` for every type that has a schema. */
            validate?: boolean;
            /** @description Only check, and say what would change. */
            dry_run?: boolean;
            /** @description Or its text, JSON or YAML. */
            document: string | Record<string, unknown>;
        } | Record<string, unknown>;
        EventTypesImportOutput: {
            created: string[];
            updated: string[];
            unchanged: string[];
        };
        EventTypesExportInput: {
            /** @default json */
            format?: "json" | "yaml";
        };
        EventTypesExportOutput: Record<string, unknown> | string;
        EventTypesCheckInput: {
            events: NewEvent[];
        };
        EventTypesCheckOutput: {
            /** @description False if the catalogue refuses nothing at all. */
            enforced: boolean;
            problems: {
                /** @description The event's place in the batch. */
                index: number;
                field: string;
                code: string;
                values?: Record<string, unknown>;
                message: string;
            }[];
        };
        EndpointsCreateInput: Shared["EndpointSettings"] & {
            /** @description HTTPS. Credentials in it become basic auth. Required without `destination`. */
            url?: string;
        };
        EndpointsCreateOutput: Endpoint & {
            secret: string;
            /** @description Only for a pull endpoint, and only this once. */
            pull_token?: string;
        };
        EndpointsListInput: Shared["TenantPaging"] & {
            uid?: string;
            status?: "active" | "paused" | "disabled";
            health?: "healthy" | "failing" | "unknown";
            /** @description Whether its circuit is open or half open. */
            tripped?: boolean;
        };
        EndpointsUpdateInput: Shared["EndpointSettings"] & {
            /** @description HTTPS. Credentials in it become basic auth. Required without `destination`. */
            url?: string;
            /** @description With `secret`: how long the earlier one also signs. */
            overlap_seconds?: number;
            /**
             * Format: date-time
             * @description The `updated_at` that you read. If it has changed since, 409.
             */
            if_updated_at?: string;
        };
        EndpointsUpdateOutput: Endpoint & {
            /** @description Only after `secret: null`, which makes a new one. */
            secret?: string;
        };
        EndpointsTestInput: {
            /** @description Sends its example. Without it, the type is `surehook.test`. */
            event_type?: string;
            /** @description The example's index, if not the first. */
            example?: number;
        };
        EndpointsTestOutput: Shared["AttemptResult"] & {
            event_id: string;
            success: boolean;
        };
        EndpointsSecretOutput: {
            secret: string;
        };
        EndpointsRotateSecretInput: {
            secret?: string;
            /** @default 86400 */
            overlap_seconds?: number;
        };
        EndpointsRotateSecretOutput: {
            secret: string;
        };
        EndpointsPullInput: {
            /** @default 100 */
            max?: number;
            /**
             * @description How long to wait for the first.
             * @default 0
             */
            wait_ms?: number;
            /** @description The endpoint's `timeout_ms` unless given. */
            lease_ms?: number;
        };
        EndpointsPullOutput: {
            data: PulledMessage[];
        };
        EndpointsAckInput: {
            /**
             * @description These are delivered.
             * @default []
             */
            receipts?: string[];
            /**
             * @description These are failed attempts, and are retried on the schedule.
             * @default []
             */
            failed?: string[];
        };
        EndpointsAckOutput: {
            /** @description Those of `receipts` that came too late, and are not delivered. */
            expired: string[];
        };
        EndpointsRotatePullTokenOutput: {
            pull_token: string;
        };
        EndpointsDeliveriesInput: Shared["Paging"] & Shared["TimeRange"] & {
            event_type?: string;
            event_id?: string;
            status?: "pending" | "delivered" | "dead_letter" | "cancelled";
        };
        EndpointsBackfillInput: Shared["DryRun"] & {
            /**
             * Format: date-time
             * @description Inclusive.
             */
            since: string;
            /**
             * Format: date-time
             * @description Exclusive.
             */
            until?: string;
        };
        TransformTryInput: {
            /** @description JavaScript that declares `function handler(webhook)`. */
            transform: string;
            event_type?: string;
            /** @description Any JSON value. Without it, the type's example is used. */
            data?: unknown;
            /** @description The example's index, if not the first. */
            example?: number;
            /** @description A stored event, in place of the three above. */
            event_id?: string;
            /** @description As an endpoint has it. `json` unless given. */
            format?: "json" | "raw" | "slack" | "discord";
            /** @description As an endpoint has it. It is not called. */
            url?: string;
            /** @description A stored endpoint, in place of the two above. */
            endpoint_id?: string;
        };
        TransformTryOutput: {
            method?: "POST" | "PUT" | "PATCH";
            url?: string;
            /** @description The script's own. */
            headers?: Record<string, string>;
            /** @description As it would be sent. Null if it is cancelled. */
            body?: string | null;
            cancelled?: boolean;
            /** @description Why it would be a dead letter. */
            error?: string | null;
            /** @description The same as a stable code. Later releases add codes. */
            error_code?: FailureCode | null;
            /** @description What its message names: `status`, `timeout_ms`, `host`, `detail`, and the system’s code as `cause`. */
            error_values?: Record<string, string | number> | null;
        };
        DeliveriesListInput: Shared["TenantPaging"] & Shared["TimeRange"] & {
            endpoint_id?: string;
            event_type?: string;
            event_id?: string;
            status?: "pending" | "delivered" | "dead_letter" | "cancelled";
        };
        DeliveriesGetOutput: Delivery & {
            /** @description The last 250, oldest first. List its attempts for all. */
            attempts: Attempt[];
            /** @description Once it has been deleted, `data` is null. */
            event_deleted_at: string | null;
            /** @description Any JSON value. Its bytes are kept exactly as they were published. */
            data: unknown;
        };
        DeliveriesAttemptsInput: Shared["Paging"];
        DlqListInput: Shared["DeadLetterFilter"] & Shared["Paging"];
        DlqReplayInput: Shared["DeadLetterChoice"];
        DlqDiscardInput: Shared["DeadLetterChoice"];
        DlqGroupsInput: Shared["TenantPaging"];
        KeysCreateInput: {
            name: string;
            role: "admin" | "publish" | "read";
            /** @description The one tenant that the key may see and touch. */
            tenant?: string | null;
        };
        KeysCreateOutput: ApiKey & {
            key: string;
        };
        KeysListInput: Shared["TenantPaging"];
        KeysMeOutput: {
            role: "admin" | "publish" | "read" | "portal";
            /** @description True for a `read` key, and for a portal link with the role `read`. */
            read_only: boolean;
            tenant: string | null;
            /** @description Only if its tenant is an application of Svix's API. */
            application_id?: string;
            expires_at: string | null;
            /**
             * Format: date-time
             * @description The node's time.
             */
            now: string;
        };
        TenantsListInput: Shared["Paging"] & {
            /** @description The start of the tenant or of its name, in any case. */
            search?: "" | string;
            /** @description Whether it has a failing endpoint. */
            failing?: boolean;
        };
        TenantsPutInput: {
            name?: string | null;
            metadata?: Record<string, string> | null;
            /** @description The default of each of its endpoints. */
            rate_limit?: number | null;
        };
        TenantsEraseOutput: {
            task_id: string;
        };
        TenantsPortalLinkInput: {
            /**
             * @description `admin` also manages endpoints and deliveries.
             * @default admin
             */
            role?: "admin" | "read";
            /**
             * @description Seconds.
             * @default 3600
             */
            expires_in?: number;
        };
        TenantsPortalLinkOutput: {
            url: string;
            token: string;
            /** Format: date-time */
            expires_at: string;
        };
        MaintenancePurgeInput: Shared["DryRun"] & {
            /**
             * Format: date-time
             * @description Events published before this time.
             */
            before: string;
            /** @description Only this tenant's. */
            tenant?: string;
        };
        MaintenancePurgeOutput: {
            /** @description Events that were removed, or will be. */
            count: number;
            /** @description Only if the purge is still under way, or has failed. */
            task_id?: string;
            /**
             * Format: date-time
             * @description Only for a dry run. Give it to the real call.
             */
            as_of?: string;
        };
        StatsGetInput: {
            /** @default 24h */
            range?: "1h" | "24h" | "7d" | "30d";
            tenant?: string;
            endpoint_id?: string;
        };
        ClusterNodesInput: Shared["Paging"];
        SourcesCreateInput: {
            /** @description Stored encrypted and shown masked, since it may hold a key. */
            rpc_url: string;
            rpc_headers?: Record<string, string> | null;
            rpc_fallbacks?: {
                /** @description Stored encrypted and shown masked, since it may hold a key. */
                url: string;
                headers?: Record<string, string> | null;
            }[] | null;
            /** @description Required, unless `wallets_only` watches every token. */
            contract_ids?: string[];
            /** @description Takes only what moves a watched wallet's tokens, for that wallet's tenant. Cannot be changed. */
            wallets_only?: boolean;
            /** @default default */
            tenant?: string;
            tenant_topics?: number[] | null;
            type_topics?: number[] | null;
            name?: string | null;
            topics?: (string | number | boolean)[][] | null;
            /** @default latest */
            start_ledger?: number | ("oldest" | "latest");
            poll_interval_ms?: number | null;
        };
        SourcesListInput: Shared["TenantPaging"];
        SourcesUpdateInput: {
            /** @description Stored encrypted and shown masked, since it may hold a key. */
            rpc_url?: string;
            rpc_headers?: Record<string, string> | null;
            rpc_fallbacks?: {
                /** @description Stored encrypted and shown masked, since it may hold a key. */
                url: string;
                headers?: Record<string, string> | null;
            }[] | null;
            /** @description Required, unless `wallets_only` watches every token. */
            contract_ids?: string[];
            /** @description Takes only what moves a watched wallet's tokens, for that wallet's tenant. Cannot be changed. */
            wallets_only?: boolean;
            /** @description Cannot be changed. */
            tenant?: string;
            tenant_topics?: number[] | null;
            type_topics?: number[] | null;
            name?: string | null;
            topics?: (string | number | boolean)[][] | null;
            poll_interval_ms?: number | null;
            paused?: boolean | null;
            /** @description Set it to false to go on after removing the projection for good. */
            projected?: boolean;
        };
        SourcesRescanInput: {
            from_ledger: number;
            /** @description Inclusive. The source's `ledger` unless given. */
            to_ledger?: number;
            /** @description Stored encrypted and shown masked, since it may hold a key. */
            rpc_url?: string;
            /**
             * @description Also give the projection the published events that it has not had.
             * @default false
             */
            project?: boolean;
            /**
             * @description Publish everything again, under new ids.
             * @default false
             */
            reprocess?: boolean;
        };
        SourcesAcceptGapInput: {
            from_ledger: number;
            /** @description Inclusive. */
            to_ledger: number;
        };
        SourcesResetInput: {
            /** @default oldest */
            start_ledger?: number | ("oldest" | "latest");
            /**
             * @description Reset although the RPC seems to serve the same chain as before.
             * @default false
             */
            force?: boolean;
        };
        SourcesDeadLettersInput: Shared["Paging"];
        SourcesReplayInput: {
            /** @description All of them unless given. */
            event_id?: string;
        };
        SourcesReplayOutput: {
            count: number;
        };
        SourcesDiscardInput: {
            /** @description All of them unless given. */
            event_id?: string;
        };
        SourcesDiscardOutput: {
            count: number;
        };
        SourcesAddWalletsInput: {
            wallets: NewWallet[];
        };
        SourcesAddWalletsOutput: {
            added: number;
            /** @description Those that were watched for another tenant until now. */
            moved: number;
            unchanged: number;
            /** @description How many the source watches now. */
            wallets: number;
        };
        SourcesWalletsInput: Shared["TenantPaging"] & {
            /** @description An account (`G…`), a muxed account (`M…`) or a contract (`C…`). */
            address?: string;
        };
        AssetsCreateInput: {
            code: string;
            issuer?: string | null;
            /** @description `false` leaves CoinGecko out. */
            coingecko_id?: (string | false) | null;
            /** @description `false` leaves CoinMarketCap out. */
            coinmarketcap_id?: (number | string | false) | null;
        };
        AssetsListInput: Shared["Paging"];
        AlertsCreateInput: {
            asset_code: string;
            issuer?: string | null;
            tenant?: string;
            type: "above" | "below" | "change_pct";
            /** @description In USD, or in percent for `change_pct`. */
            threshold: string | number;
            /**
             * @description Arm it again once its condition has cleared.
             * @default false
             */
            repeat?: boolean;
        };
        AlertsListInput: Shared["TenantPaging"];
        PricesListInput: Shared["Paging"];
        PricesProvidersOutput: {
            data: PriceProvider[];
        };
        PricesGetInput: {
            /** @description The Stellar account that issues it, or the contract of a token. */
            issuer?: string;
        };
        PricesHistoryInput: {
            /** @description The Stellar account that issues it, or the contract of a token. */
            issuer?: string;
            /** @default 24h */
            range?: "1h" | "24h" | "7d" | "30d";
        };
        PricesHistoryOutput: {
            step_seconds: number;
            series: {
                /** Format: date-time */
                at: string;
                price_usd: string;
            }[];
        };
        PricesRefreshOutput: {
            data: Price[];
            providers: (PriceProvider & {
                /** @description Whether this refresh asked it. */
                asked: boolean;
            })[];
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}

interface Shared {
    Paging: {
        limit?: number;
        cursor?: string;
    };
    TenantPaging: Shared["Paging"] & {
        tenant?: string;
    };
    TimeRange: {
        /**
         * Format: date-time
         * @description Inclusive.
         */
        since?: string;
        /**
         * Format: date-time
         * @description Exclusive.
         */
        until?: string;
    };
    DryRun: {
        /** @description Only count. */
        dry_run?: boolean;
        /**
         * Format: date-time
         * @description A dry run's `as_of`. The call then touches only what that counted.
         */
        as_of?: string;
    };
    /** @description All dead letters that match. `{}` matches every one. */
    DeadLetterFilter: Shared["TimeRange"] & {
        tenant?: string;
        endpoint_id?: string;
        event_type?: string;
        reason?: "attempts_exhausted" | "gave_up_on_status" | "endpoint_disabled" | "transform_failed" | "message_refused";
    };
    DeadLetterChoice: Shared["DryRun"] & {
        /** @description One dead letter. Send this or `filter`. */
        delivery_id?: string;
        /** @description All dead letters that match. `{}` matches every one. */
        filter?: Shared["DeadLetterFilter"];
    };
    EndpointSettings: {
        tenant?: string;
        destination?: (({
            type: "pull";
            /** @description The endpoint deletes itself once nobody has pulled for so long. */
            delete_after_idle_seconds?: number;
        } | {
            type: "sqs";
            queue_url: string;
            region: string;
            access_key_id: string;
            secret_access_key: string;
        } | {
            type: "kinesis";
            stream: string;
            region: string;
            access_key_id: string;
            secret_access_key: string;
            /** @description In place of the service's usual address. */
            endpoint?: string;
            /** @description A record has no attributes. With this it is `{headers, body}`, as a pulled message is, and can be verified. */
            envelope?: boolean;
        } | {
            type: "s3";
            bucket: string;
            /** @description What each object's name starts with. */
            prefix?: string;
            region: string;
            access_key_id: string;
            secret_access_key: string;
            /** @description In place of the service's usual address. */
            endpoint?: string;
        } | {
            type: "pubsub";
            project: string;
            topic: string;
            /** @description A service account's JSON key file, or its text. */
            service_account: string | Record<string, string>;
            /** @description In place of the service's usual address. */
            endpoint?: string;
        } | {
            type: "servicebus";
            connection_string: string;
            entity: string;
        } | {
            type: "rabbitmq";
            /** @description `amqps://user:password@host:5671/vhost`. Shown masked. */
            url: string;
            /** @description It must exist. Without it, the routing key names a queue. */
            exchange?: string;
            /** @description A template with `{type}` or `{id}`. `{type}` unless given. */
            routing_key?: string;
        } | {
            type: "kafka";
            /** @description `host:port` of those that are asked for the rest. */
            brokers: string[];
            /** @description It must exist. */
            topic: string;
            sasl?: {
                mechanism: "plain" | "scram-sha-256" | "scram-sha-512";
                username: string;
                /** @description Shown masked. */
                password: string;
            };
            /** @description A private authority or a client certificate goes in the endpoint's own `tls`. */
            tls?: boolean;
        }) | null) | null;
        description?: (string | null) | null;
        event_types?: string[] | null;
        channels?: (string[] | null) | null;
        filter?: ({
            path: string;
            op: "eq" | "ne" | "gt" | "gte" | "lt" | "lte" | "in" | "prefix" | "exists";
            value?: (string | number | boolean | null) | (string | number | boolean | null)[];
        }[] | null) | null;
        signing?: ({
            scheme: "standard";
            /** @description Also sends the three `webhook-*` headers under this prefix, such as `svix`. */
            header_prefix?: string;
        } | {
            scheme: "ed25519";
            /** @description Also sends the three `webhook-*` headers under this prefix, such as `svix`. */
            header_prefix?: string;
        } | {
            scheme: "hex";
            header: string;
            prefix?: string;
        } | {
            scheme: "hmac";
            header: string;
            /** @description `sha256` unless given. */
            algorithm?: "sha256" | "sha1" | "sha512";
            /** @description `hex` unless given. */
            encoding?: "hex" | "base64";
            /** @description What is signed: `{body}`, the default, and any of `{id}`, `{type}` and `{timestamp}`. */
            content?: string;
            /** @description The header's text: `{signature}`, the default, and any of `{id}`, `{type}` and `{timestamp}`. */
            value?: string;
        }) | null;
        event_headers?: (Record<string, string> | null) | null;
        format?: ("json" | "raw" | "slack" | "discord") | null;
        transform?: (string | null) | null;
        transform_enabled?: boolean | null;
        auth?: ({
            type: "oauth2";
            token_url: string;
            client_id: string;
            /** @description Shown masked. */
            client_secret: string;
            /** @description Separated by spaces. */
            scope?: string;
            /** @description For providers that ask which API the token is for. */
            audience?: string;
        } | null) | null;
        tls?: ({
            /** @description The client certificate, with any intermediates. */
            cert?: string;
            /** @description Its private key. Shown masked. */
            key?: string;
            /** @description The authorities that this endpoint trusts, in place of the public ones. */
            ca?: string;
        } | null) | null;
        batch?: ({
            max_events: number;
            /**
             * @description How long the first may wait for more.
             * @default 0
             */
            max_wait_ms?: number;
        } | null) | null;
        retry?: {
            max_attempts?: number | null;
            base_ms?: number | null;
            factor?: number | null;
            max_delay_ms?: number | null;
            give_up_on?: number[] | null;
        } | null;
        timeout_ms?: number | null;
        max_concurrency?: number | null;
        rate_limit?: (number | null) | null;
        ordered?: boolean | null;
        circuit_breaker?: boolean | null;
        secret?: string | null;
        headers?: Record<string, string> | null;
        status?: ("active" | "paused" | "disabled") | null;
        uid?: string | null;
        metadata?: Record<string, string> | null;
    };
    AttemptResult: {
        /** Format: date-time */
        started_at: string;
        duration_ms: number;
        url: string;
        response_code: number | null;
        /** @description The first 4 KiB, as text, with the endpoint’s secrets masked. */
        response_body: string | null;
        /** @description The receiver said more than `response_body` holds. */
        response_truncated: boolean;
        /** @description Where a redirect points, with the endpoint’s secrets masked. */
        response_location: string | null;
        /** @description Why it failed. */
        error: string | null;
        /** @description The same as a stable code. Later releases add codes. */
        error_code: FailureCode | null;
        /** @description What its message names: `status`, `timeout_ms`, `host`, `detail`, and the system’s code as `cause`. */
        error_values: Record<string, string | number> | null;
    };
    /** @description Over the series. */
    Counts: {
        /** @description Events. For an endpoint, those that were routed to it. */
        accepted: number;
        delivered: number;
        /** @description Attempts. */
        failed: number;
        dead_lettered: number;
        /** @description From publish to delivered, estimated from a histogram. */
        latency_p50_ms: number | null;
        /** @description From publish to delivered, estimated from a histogram. */
        latency_p99_ms: number | null;
    };
}

declare module '../../common/refusal-codes.js' {
  interface RefusalValues {
    invalid_rpc_url: [];
    rpc_unreachable: ["failure"];
    rpc_timeout: ["seconds"];
    rpc_asked_to_wait: ["seconds"];
    rpc_http_status: ["status"];
    rpc_url_refused: ["status"];
    rpc_refused: ["said"];
    rpc_bad_answer: [];
    rpc_answer_too_large: [];
    rpc_lagging: ["latest","ledger"];
    wrong_network: ["found","expected"];
    network_reset: [];
    older_chain: [];
    no_close_times: [];
    no_new_ledger: ["ledger"];
    names_awaited: ["error"];
    needs_projection: [];
    projection_timeout: ["seconds"];
    projection_controls_transaction: [];
    projection_queried_late: [];
    projection_read_only: [];
    source_failed: ["error"];
    invalid_contract_id: [];
    invalid_start_ledger: [];
    invalid_topic: [];
    topic_wildcard: [];
    topic_is_xdr: [];
    invalid_address: [];
    ledger_not_held: ["ledger","oldest","latest"];
    ledger_not_read: ["max"];
    source_not_projected: [];
    sources_not_paused: ["sources"];
    rescan_ended: [];
    source_needs_reset: [];
    source_just_reset: [];
    same_chain: [];
    too_many_rescans: ["max"];
    source_not_for_wallets: [];
    not_with_wallets_only: [];
    too_many_wallets: ["max"];
    wallet_repeated: [];
    secret_key_given: [];
    invalid_asset_code: [];
    reserved_asset_code: [];
    invalid_issuer: [];
    issuer_needed: ["assets"];
    invalid_coingecko_id: [];
    invalid_coinmarketcap_id: [];
    invalid_threshold: ["digits"];
    asset_unknown: ["asset"];
    token_needs_oracle: ["asset"];
    asset_not_watched: ["asset"];
    asset_already_watched: ["asset"];
    too_many_assets: ["max"];
  }
}
