import type { PriceProviders } from '../../test/support/price-providers.js';
import { NEVER, type Offer } from '../history.js';
import type { Api } from './api.js';

const priceAt = (step: number): number => 0.25 + step / 10_000;

/** A price that climbs past one alert after another. Each must fire once, and the one out of reach never. */
export class Market {
  private step = 0;

  constructor(
    private readonly api: Api,
    private readonly providers: PriceProviders,
    private readonly offers: Offer[],
    private readonly steps: number,
  ) {}

  async setUp(): Promise<void> {
    await this.api.must('POST', '/prices/assets', { code: 'XLM' });
    for (let step = 0; step < this.steps; step++) await this.addAlert(priceAt(step + 0.5), 'accepted');
    await this.addAlert(2 * priceAt(this.steps), 'withheld');
  }

  climb(steps = 1): void {
    this.step = Math.min(this.step + steps, this.steps);
    this.providers.setPrice('XLM', priceAt(this.step));
  }

  /** Goes to the top, and gives whether every alert within reach has fired. */
  async hasPeaked(): Promise<boolean> {
    this.climb(this.steps);
    // After failures a provider is left alone for a while.
    await this.api.must('POST', '/prices/refresh');
    return (await this.api.all('/prices/alerts')).filter(({ status }) => status === 'fired').length >= this.steps;
  }

  private async addAlert(threshold: number, outcome: Offer['outcome']): Promise<void> {
    const fields = { asset_code: 'XLM', tenant: 'price', type: 'above', threshold: threshold.toFixed(6) };
    const { id } = await this.api.must('POST', '/prices/alerts', fields);
    const event = { tenant: 'price', type: 'price.alert' };
    this.offers.push({ ...event, tag: id, origin: 'price', outcome, askedAt: Date.now(), routedBy: NEVER });
  }
}
