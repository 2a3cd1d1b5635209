// Throwaway real servers for tests and benchmarks, each in a temporary folder on a free loopback port.
export { type Certificate, createCertificate } from './servers/certificate.js';
export { FakeClock } from './servers/fake-clock.js';
export { KAFKA_LOGIN, type Kafka, startKafka } from './servers/kafka.js';
export { type Launched, type LaunchOptions, launch } from './servers/launch.js';
export { freePort } from './servers/loopback.js';
export { type PostgresOptions, startPgBouncer, startPostgres, switchOver } from './servers/postgres.js';
export { findProgram, isInstalled } from './servers/programs.js';
export { RABBITMQ_LOGIN, type RabbitMq, startRabbitMq } from './servers/rabbitmq.js';
export { type RedisOptions, startRedis } from './servers/redis.js';
export { Relay } from './servers/relay.js';
export type { Server } from './servers/server.js';
